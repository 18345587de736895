"""The real buildspec.yml, and the documented commands, on small images of a user's own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.codebuild import ROOT, load_buildspec, manual_start, pull_request, push
from support.codebuild_project import READS_THE_SCAN, SOUND, report_of, team_project
from support.debian_programs import programs_folder
from support.registries import ONLY_A_SHELL
from support.scans import cyclonedx, grype
from traingate import aws

BROKEN = "echo 'out of data' > /opt/ml/output/failure"


@pytest.fixture(scope="module")
def shell_image(make_image):
    # The buildspec's plain `docker build` can fail while a sibling image is removed, so no other file builds on this.
    return make_image(f"{ONLY_A_SHELL}\nLABEL for=buildspec")


@pytest.fixture
def project(tmp_path, shell_image, registry, keys):
    with team_project(tmp_path, shell_image, registry, keys) as made:
        yield made


def assert_published(build):
    assert [path.name for path in build.reports] == ["junit.xml"]
    assert "report.html" in [path.name for path in build.artifacts]


def test_sound_images_are_released_and_a_broken_one_is_not(project, registry, keys, cli):
    first = project.build(SOUND)
    assert first.succeeded, first.log
    assert_published(first)
    digest = registry.manifest("trainer", f"cpu-build-{project.number}")[0]
    assert first.exported == {"RELEASED_IMAGE": f"{project.repository}@{digest}"}
    first_report, released = report_of(project), registry.files()
    assert first_report["baseline"] is None

    broken = project.build(BROKEN)
    assert broken.phases == {"install": True, "pre_build": True, "build": False, "post_build": True}
    assert_published(broken)
    assert report_of(project)["verdict"] == "rejected"
    assert (registry.files(), broken.exported) == (released, {"RELEASED_IMAGE": ""})

    # Even if the build were taken for a success, the signed verdict would keep the image in.
    spec = load_buildspec()
    spec["phases"]["pre_build"]["commands"].pop(0)
    del spec["phases"]["build"]
    project.number -= 1
    fooled = project.build(BROKEN, spec)
    assert not fooled.phases["post_build"]
    assert "The image was rejected" in fooled.log
    assert registry.files() == released

    second = project.build(SOUND, event=pull_request("MERGED", head="feature", base="main"))
    assert second.succeeded, second.log
    assert report_of(project)["baseline"]["id"] == first_report["image"]["id"]
    latest = cli("verify", f"{project.repository}:cpu-latest", "--key", keys.public, "--json")
    assert (
        json.loads(latest.out)["image"]
        == second.exported["RELEASED_IMAGE"]
        != first.exported["RELEASED_IMAGE"]
    )


@pytest.mark.parametrize(
    "event",
    [pull_request("UPDATED", head="main", base="main") | {"SIGNING_KEY": ""}, push("refs/heads/feature")],
    ids=["a pull request", "another branch"],
)
def test_other_builds_are_gated_but_neither_signed_nor_released(project, registry, event):
    build = project.build(SOUND, event=event, POLICY="")
    assert build.succeeded, build.log
    assert_published(build)
    assert "attestation.json" not in [path.name for path in build.artifacts]
    assert registry.files() == {}


def made_up_scan(project):
    """A scanner's clean report and SBOM, of whichever image the build has made."""
    for name, document in (("vulnerabilities", grype), ("sbom", cyclonedx)):
        (project.source / f"{name}.in").write_text(json.dumps(document(image="@ID@", layers=())))
    return (
        "id=$(docker inspect --format {{.Id}} $CANDIDATE); "
        "for name in vulnerabilities sbom; do sed s/@ID@/$id/g $name.in >scan/$name.json; done"
    )


def test_a_manual_start_releases_with_its_scan_and_for_cosign(project, registry, keys, cli):
    (project.source / "traingate.toml").write_text(READS_THE_SCAN)
    build = project.build(
        SOUND, event=manual_start("main"), SCAN=made_up_scan(project), SIGN_FOR_COSIGN="true"
    )
    assert build.succeeded, build.log
    verified = json.loads(
        cli("verify", f"{project.repository}:cpu-latest", "--key", keys.public, "--json").out
    )
    assert sorted(verified["evidence"]) == ["sbom.json", "vulnerabilities.json"]
    digest = build.exported["RELEASED_IMAGE"].partition("@")[2]
    assert registry.manifest("trainer", f"{digest.replace(':', '-')}.att")[1]["layers"]


def test_a_scan_that_the_policy_does_not_read_fails_the_build(project, registry):
    build = project.build(SOUND, SCAN=made_up_scan(project))
    assert (build.succeeded, report_of(project)["verdict"], registry.files()) == (False, "approved", {})
    assert "The gate did not read the scan" in build.output
    assert "attestation.json" not in [path.name for path in build.artifacts]


def test_a_registry_that_is_down_does_not_pass_for_a_first_release(project, registry):
    registry.kill()
    build = project.build(SOUND)
    assert not build.phases["build"]
    assert "does not answer" in build.log


def run_documented(script, project, **variables):
    """Run it with this test's names in place of the examples'."""
    script = script.replace("registry.example.com/ml/trainer", project.repository)
    script = script.replace("trainer:candidate", f"traingate-candidate:cpu-build-{project.number}")
    path = f"{Path(sys.executable).parent}:{programs_folder()}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=project.source,
        env=os.environ | variables | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_commands_of_the_release_page(project):
    project.commit(SOUND)
    script = "docker build --tag trainer:candidate .\n" + first_block("release.md", "sh")
    assert f"Approved: {project.repository}@sha256:" in run_documented(script, project)


def test_the_release_page_keeps_a_key_that_is_there(project):
    project.commit(SOUND)
    block = first_block("release.md", "sh")
    script = (
        f"docker build --tag trainer:candidate .\n{block}cp gate.key first.key\n{block}cmp gate.key first.key"
    )
    assert run_documented(script, project).count("Approved: " + project.repository) >= 2


def test_the_github_workflow_with_a_kms_key(project, registry, fake_aws):
    project.commit(SOUND)
    key = aws.client("kms").create_key(KeyUsage="SIGN_VERIFY", KeySpec="ECC_NIST_P256")["KeyMetadata"]["Arn"]
    steps = yaml.safe_load(first_block("codebuild.md", "yaml"))["jobs"]["release"]["steps"]
    commands = [step["run"] for step in steps if "run" in step and not step["run"].startswith("pip ")]

    run_documented(
        "\n".join(commands),
        project,
        REPOSITORY=project.repository,
        KEY=f"awskms:{key}",
        GITHUB_RUN_NUMBER="7",
    )

    assert registry.manifest("trainer", "latest") == registry.manifest("trainer", "run-7")
