import copy
import hashlib
import subprocess

import botocore.session
import jsonschema
import pytest
import yaml

from support.codebuild import ROOT, SCHEMA, load_buildspec, push, run_build, run_recorded
from support.jobs import write_files
from traingate.gate.run import load_policy

SPEC = load_buildspec()
RELEASING = {
    "RELEASE_REPOSITORY": "127.0.0.1:9/trainer",
    "RELEASE_BRANCH": "main",
    "SIGNING_KEY": "awskms:alias/a b",
    **push("refs/heads/main"),
}


def test_it_fits_the_schema_and_bash_parses_every_command():
    jsonschema.validate(SPEC, SCHEMA)
    for phase in SPEC["phases"].values():
        for command in phase["commands"]:
            subprocess.run(["bash", "-nc", command], check=True)


@pytest.mark.parametrize(
    ("section", "mistake"),
    [
        ("phases", "post-build: {commands: [x]}"),
        ("phases", "build: {commands: [echo a: b]}"),
        ("phases", "install: {commands: [x], runtime-versions: {python: 3.10}}"),
        ("env", "variables: {PATH: '/opt:$PATH'}"),
        ("env", "variables: {CODEBUILD_X: y}"),
        ("reports", "gate: {base-directory: x}"),
    ],
)
def test_the_schema_catches_the_usual_mistakes(section, mistake):
    spec = copy.deepcopy(SPEC)
    spec[section] |= yaml.safe_load(mistake)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(spec, SCHEMA)


def test_the_batch_covers_cpu_and_gpu_with_types_that_codebuild_has():
    model = botocore.session.get_session().get_service_model("codebuild")
    tasks = {task["identifier"]: task for task in SPEC["batch"]["build-graph"]}
    assert {task["env"]["variables"]["PROCESSOR"]: task["env"]["type"] for task in tasks.values()} == {
        "cpu": "LINUX_CONTAINER",
        "gpu": "LINUX_GPU_CONTAINER",
    }
    for task in tasks.values():
        assert task["env"]["privileged-mode"]
        assert task["env"]["type"] in model.shape_for("EnvironmentType").enum
        assert task["env"]["compute-type"] in model.shape_for("ComputeType").enum
        assert set(task.get("depend-on", [])) <= set(tasks)


@pytest.mark.parametrize("task", SPEC["batch"]["build-graph"], ids=lambda task: task["identifier"])
def test_each_batch_task_builds_gates_and_releases_its_own_image(task, tmp_path):
    """These images take minutes to build, so the commands are recorded and given to the real parser."""
    done, (build, check, fixed, moving) = run_recorded(tmp_path, task["env"]["variables"] | RELEASING)

    assert done.succeeded, done.log
    processor = task["identifier"]
    assert (build.processor, build.base_image) == (processor, SPEC["env"]["variables"]["BASE_IMAGE"])
    assert fixed.sign is None
    assert build.tag == check.image == fixed.image == moving.image
    assert check.sign == fixed.key == "awskms:alias/a b"
    assert str(check.config) == str(fixed.policy) == "test/gate.toml"
    assert (fixed.destination, fixed.replace) == (f"127.0.0.1:9/trainer:{processor}-build-7", False)
    assert check.baseline_if_exists == moving.destination == f"127.0.0.1:9/trainer:{processor}-latest"


def test_the_default_policy_requires_mnist_and_an_estimator():
    policy = load_policy(ROOT / SPEC["env"]["variables"]["POLICY"])
    ways = {f"training.{way}" for way in ("mnist", "two-hosts", "parameter-server", "mirrored")}
    assert ways <= set(policy.required)
    assert [policy.locate(path) for path in policy.tests] == [ROOT / "test/integration/test_estimator.py"]


@pytest.mark.parametrize("base", ["", "127.0.0.1:9/debian:12"])
def test_the_base_and_cosign_are_chosen_by_variables(tmp_path, base):
    _, (build, _, fixed, _) = run_recorded(
        tmp_path, RELEASING | {"BASE_IMAGE": base, "SIGN_FOR_COSIGN": "true"}
    )
    assert (build.base_image, fixed.sign) == (base or None, "awskms:alias/a b")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [({"SIGNING_KEY": ""}, "To release, set SIGNING_KEY"), ({"SIGN_FOR_COSIGN": "yes"}, "to true or false")],
)
def test_a_mistake_in_the_variables_stops_before_the_build(tmp_path, mistake, message):
    build, _ = run_recorded(tmp_path, RELEASING | mistake)
    assert build.phases == {"install": True, "pre_build": False}
    assert message in build.output
    assert "If approved" not in build.output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("true", "The scan wrote no"),
        ("echo {} >scan/vulnerabilities.json; ls no-scanner | cat", "no-scanner"),
    ],
)
def test_a_scan_that_fails_is_not_replaced_by_an_old_one(tmp_path, command, message):
    write_files(tmp_path, {"scan/vulnerabilities.json": "{}", "scan/notes": "ours"})
    build, calls = run_recorded(tmp_path, RELEASING | {"SCAN": command})
    assert (build.succeeded, len(calls), message in build.output) == (False, 1, True)
    assert (tmp_path / "scan/notes").exists()


def test_a_scan_command_gets_the_image_but_not_the_way_to_the_credentials(tmp_path):
    role = {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/credentials/secret"}
    run_recorded(tmp_path, RELEASING | role | {"SCAN": "env >seen"})
    seen = (tmp_path / "seen").read_text()
    assert "CANDIDATE=traingate-candidate:cpu-build-7" in seen
    assert ("credentials/secret" in seen, "awskms" in seen) == (False, False)


def test_a_scanner_with_another_checksum_is_not_run(tmp_path):
    (tmp_path / "syft.tar.gz").write_bytes(b"changed")
    pins = {"SYFT_URL": (tmp_path / "syft.tar.gz").as_uri(), "SYFT_SHA256": hashlib.sha256(b"").hexdigest()}
    build, calls = run_recorded(tmp_path, RELEASING | pins | {"SCAN": "grype", "GRYPE_URL": ""})
    assert (build.succeeded, len(calls)) == (False, 1)
    assert "does not have the SHA-256" in build.output


def test_the_runner_follows_codebuilds_failure_rules(tmp_path):
    phases = {
        "pre_build": {"commands": ["mkdir inner", "cd inner", "export KEPT=yes"]},
        "build": {"commands": ["false", "touch skipped"], "finally": ["touch finally"]},
        "post_build": {"commands": ['touch "post-$KEPT-$CODEBUILD_BUILD_SUCCEEDING"']},
    }
    build = run_build({"env": {}, "phases": phases, "artifacts": {"files": ["inner/*"]}}, tmp_path, {})
    assert not build.succeeded
    assert [path.name for path in build.artifacts] == ["finally", "post-yes-0"]
