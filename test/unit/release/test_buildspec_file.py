import copy
import subprocess

import botocore.session
import jsonschema
import pytest
import yaml

from support.codebuild import ROOT, SCHEMA, load_buildspec, run_build
from traingate.gate.review import load_policy

SPEC = load_buildspec()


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


def test_the_default_policy_counts_the_mnist_suite():
    policy = load_policy(ROOT / SPEC["env"]["variables"]["POLICY"])
    assert [str(path).endswith("integration/test_mnist.py") for path in policy.tests] == [True]


def test_a_release_with_no_key_stops_before_the_build(tmp_path):
    build = run_build(SPEC, tmp_path, {"INSTALL": "", "RELEASE_REPOSITORY": "127.0.0.1:9/trainer"})
    assert build.phases == {"install": True, "pre_build": False}
    assert "\nTo release, set SIGNING_KEY" in build.log


def test_the_runner_follows_codebuilds_failure_rules(tmp_path):
    phases = {
        "pre_build": {"commands": ["mkdir inner", "cd inner", "export KEPT=yes"]},
        "build": {"commands": ["false", "touch skipped"], "finally": ["touch finally"]},
        "post_build": {"commands": ['touch "post-$KEPT-$CODEBUILD_BUILD_SUCCEEDING"']},
    }
    build = run_build({"env": {}, "phases": phases, "artifacts": {"files": ["inner/*"]}}, tmp_path, {})
    assert not build.succeeded
    assert [path.name for path in build.artifacts] == ["finally", "post-yes-0"]
