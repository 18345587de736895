"""traingate run and traingate doctor, as a user types them."""

import json
import os
import subprocess
import sys

import pytest

from support.command import traingate
from support.jobs import files_in, write_files


def test_run_with_flags(shell_image, job_scratch, tmp_path):
    write_files(tmp_path, {"data/a": "A"})
    script = r"SCRIPT=cp /opt/ml/input/config/hyper* $D/training/a $M; printf 'loss=2 \033]0;title\007\n'"
    done = traingate(
        *("run", shell_image, "--output", "out", "--input", "training=data", "--hosts", "2", "--json"),
        *("--hyperparameter", "rule=a=b c", "--metric", r"loss=loss=(\d)", "--env", script),
        cwd=tmp_path,
    )
    described = json.loads(done.stdout)
    assert (done.returncode, described["TrainingJobStatus"]) == (0, "Completed")
    assert described["ModelArtifacts"]["S3ModelArtifacts"] == f"file://{tmp_path}/out/model.tar.gz"
    assert described["FinalMetricDataList"][0]["Value"] == 2
    assert "algo-2 | loss=2 \\x1b]0;title\\x07" in done.stderr
    assert files_in(tmp_path / "out/model.tar.gz") == {"a": "A", "hyperparameters.json": '{"rule": "a=b c"}'}


def test_a_job_cannot_command_the_ci_service_or_flood_the_summary(shell_image, job_scratch, tmp_path):
    script = (
        r"SCRIPT=printf 'a\n::error::x\n  ::stop-commands::t\n##[error]y\n' | tee /opt/ml/output/failure;"
        r"mkfifo $M/$'\n::warning::name'; printf '%060000d\n::error::last\n' 0; exit 1"
    )
    done = traingate("run", shell_image, "--output", tmp_path, "--env", script)
    assert (done.returncode, "  | ::error::x" in done.stdout) == (1, True)
    assert not [line for line in (done.stdout + done.stderr).splitlines() if line.lstrip().startswith("::")]
    assert "##[" not in done.stdout + done.stderr
    assert len(done.stdout) < 2000


@pytest.mark.parametrize(("script", "status"), [("exit 3", "Failed"), ("trap '' TERM; idle", "Stopped")])
def test_run_with_a_minimal_request_imports_no_sdk(shell_image, job_scratch, tmp_path, script, status):
    request = {
        "AlgorithmSpecification": {"TrainingImage": shell_image, "TrainingInputMode": "File"},
        "OutputDataConfig": {"S3OutputPath": f"file://{tmp_path}/out"},
        "ResourceConfig": {"InstanceType": "ml.m5.large", "InstanceCount": 1},
        "Environment": {"SCRIPT": script},
        **({"StoppingCondition": {"MaxRuntimeInSeconds": 1}} if status == "Stopped" else {}),
    }
    (tmp_path / "job.json").write_text(json.dumps(request), encoding="utf-8-sig")
    done = traingate(
        "run", "--request", tmp_path / "job.json", "--grace", "0.2", "--json", env={"PYTHONVERBOSE": "1"}
    )
    assert (done.returncode, json.loads(done.stdout)["TrainingJobStatus"]) == (1, status)
    assert "import 'docker'" in done.stderr
    assert "import 'sagemaker" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent:1"], 3, "Docker has no image called absent:1"),
        (["IMAGE", "--script", "no.py"], 2, "no.py does not exist"),
        (["IMAGE", "--input", "training=nowhere"], 2, "nowhere does not exist"),
        (["IMAGE", "--input", "bad name=."], 2, "InputDataConfig[0].ChannelName"),
        (["IMAGE", "--hyperparameter", "alone"], 2, "NAME=VALUE"),
        (["IMAGE", "--hosts", "0"], 2, "InstanceCount must be at least 1"),
        (["IMAGE", "--hosts", "1000000000"], 2, "at most 64"),
        (["IMAGE", "--start-delay", "algo-9=1"], 2, "no host called 'algo-9'"),
        (["IMAGE", "--memory", "32"], 2, "Raise --memory"),
        (["IMAGE", "--request", "job.json"], 2, "--request describes the whole job"),
        (["--request", "no.json"], 2, "Cannot read the request no.json"),
    ],
)
def test_bad_input_gets_one_message(shell_image, job_scratch, tmp_path, arguments, status, message):
    (tmp_path / "job.json").write_text('{"TrainingJobName": "job"}')
    done = traingate(
        "run",
        *[shell_image if word == "IMAGE" else word for word in arguments],
        "--output",
        "out",
        cwd=tmp_path,
    )
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", [["doctor"], ["clean"], ["run", "image", "--output", "out"]])
def test_no_docker(tmp_path, command):
    done = traingate(*command, cwd=tmp_path, env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert done.returncode == 3
    assert "Install and start Docker" in done.stdout + done.stderr


def test_doctor(shell_image, job_scratch):
    assert traingate("doctor", shell_image).stdout.endswith("This machine can run jobs.\n")
    assert traingate("doctor", "absent:1").returncode == 3


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a private mount")
@pytest.mark.parametrize("command", [["doctor"], ["run", "IMAGE", "--output", "out"]])
def test_a_daemon_that_cannot_see_our_files(shell_image, tmp_path, command):
    hide = 'mount -t tmpfs -o size=2g tmpfs "$TRAINGATE_SCRATCH" && exec "$@"'
    words = [shell_image if word == "IMAGE" else word for word in command]
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", hide, "sh", sys.executable, "-m", "traingate", *words],
        env={**os.environ, "TRAINGATE_SCRATCH": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 3
    assert "cannot see this machine's files" in done.stdout + done.stderr
