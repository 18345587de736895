"""`traingate shell`, and `run --config`, give the container that the gate's job gets."""

import json
import os
import pty
import shlex
import signal
import subprocess

import pytest

from support.command import TRAINGATE, traingate
from support.jobs import eventually, files_in, leftovers, write_files
from traingate.jobs import build_request

POLICY = """
[job]
inputs = { rows = { path = "data", content_type = "text/csv" } }
hyperparameters = { epochs = 2 }
environment = { SCRIPT = "cat $D/rows/* /opt/ml/input/config/hyperparameters.json > $M/seen" }
"""
LOOK = "cd /opt/ml; find . | sort; cat input/config/*; env | grep -vE '^(HOSTNAME|TRAINING_JOB|SHLVL|_=|OLDPWD)' | sort"


@pytest.fixture
def project(tmp_path, job_scratch):
    files = {"team/traingate.toml": POLICY, "team/data/a.csv": "1,2\n", "code/job.py": "print('ran')\n"}
    return write_files(tmp_path / "project", files)


def shell(project, image, *words):
    return traingate("shell", image, "--config", "team/traingate.toml", *words, cwd=project)


def test_run_takes_the_policys_job_and_the_flags_add_to_it(shell_image, project):
    done = traingate(
        "run", shell_image, "--config", "team/traingate.toml", "--hyperparameter", "lr=1", cwd=project
    )
    assert done.returncode == 0, done.stderr
    seen = files_in(project / "traingate-output/model.tar.gz")["seen"]
    assert seen == '1,2\n{"epochs": "2", "lr": "1"}'


def test_the_shell_sees_what_the_job_sees(shell_image, project):
    flags = ["--config", "team/traingate.toml", "--env", f"SCRIPT={LOOK}"]
    job = traingate("run", shell_image, *flags, cwd=project)
    seen = traingate("shell", shell_image, *flags, "--", "bash", "-c", LOOK, cwd=project)
    assert "./input/data/rows/a.csv" in seen.stdout
    assert seen.stdout.splitlines() == [line.removeprefix("algo-1 | ") for line in job.stderr.splitlines()]
    assert "The service would run: train\n" in seen.stderr


def test_the_exit_status_is_the_commands_and_nothing_is_written(shell_image, project):
    done = shell(project, shell_image, "--", "sh", "-c", "train; rm /opt/ml/input/data/rows/*; exit 7")
    assert done.returncode == 7
    assert sorted(path.name for path in project.iterdir()) == ["code", "team"]
    assert (project / "team/data/a.csv").exists()


def test_with_an_output_the_model_is_kept_and_no_earlier_one_is_lost(shell_image, project):
    write_files(project, {"out/model.tar.gz": "earlier"})
    shell(project, shell_image, "--output", "out", "--", "true")
    assert os.listdir(project / "out") == ["model.tar.gz"]
    shell(project, shell_image, "--output", "out", "--", "train")
    assert "seen" in files_in(project / "out/model.tar.gz")
    assert (project / "out/model.tar.gz.previous-1").read_text() == "earlier"


def test_a_script_is_unpacked_with_its_variables_and_an_edit_is_what_runs(cpu_image, project):
    edit = "echo 'print(\"edited\")' >> /opt/ml/code/job.py; echo $SM_CHANNEL_ROWS $SM_HP_EPOCHS; train"
    done = shell(project, cpu_image, "--script", "code/job.py", "--", "sh", "-c", edit)
    assert done.stdout.splitlines() == ["/opt/ml/input/data/rows 2", "ran", "edited"], done.stderr
    assert (project / "code/job.py").read_text() == "print('ran')\n"


def test_commands_may_come_on_stdin(shell_image, project):
    command = [*TRAINGATE, "shell", shell_image, "--hosts", "2", "--host-order", "algo-2"]
    lines = "cat /opt/ml/input/config/resourceconfig.json\n"
    done = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=300)
    assert json.loads(done.stdout)["current_host"] == "algo-2"
    assert "other hosts are not running" in done.stderr


def test_a_terminal_gets_an_interactive_shell(shell_image, project):
    screen, device = pty.openpty()
    with open(screen, "r+b", buffering=0) as terminal:
        process = subprocess.Popen(
            [*TRAINGATE, "shell", shell_image], stdin=device, stdout=device, stderr=device
        )
        os.close(device)
        shown = b""
        while b"# " not in shown:
            shown += terminal.read(4096)
        terminal.write(b"test -t 0 && exit 5\n")
        assert process.wait(120) == 5


def test_a_signal_leaves_nothing_behind(shell_image, project, job_scratch):
    command = [*TRAINGATE, "shell", shell_image, "--", "sh", "-c", "echo ready; sleep 300"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 130
    eventually(lambda: not leftovers(job_scratch))


def test_an_image_with_no_shell_is_told_to_name_a_program(make_image, project):
    done = traingate("shell", make_image("RUN rm /usr/bin/bash /usr/bin/sh"))
    assert (done.returncode, "neither bash nor sh" in done.stderr) == (2, True)


def test_a_policy_has_no_place_beside_a_request(project):
    write_files(project, {"job.json": '{"AlgorithmSpecification": {}}'})
    for command in ("run", "shell"):
        done = traingate(command, "--request", "job.json", "--config", "team/traingate.toml", cwd=project)
        assert (done.returncode, "--config has no place" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--config", "traingate.toml", "ls", "-l"], 2, "Put a command after `--`"),
        (["--config", "traingate.tml"], 2, "Did you mean traingate.toml?"),
        (["--", "test -d /opt/ml && exit 4"], 4, "add --config traingate.toml"),
    ],
)
def test_a_slip_is_told_its_remedy(words, status, said, shell_image, project):
    done = traingate("shell", shell_image, *words, cwd=project / "team")
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr


def test_a_reader_that_goes_away_leaves_nothing_behind(shell_image, project):
    command = f"{shlex.join([*TRAINGATE, 'shell', shell_image, '--quiet', '--', 'yes'])} | head -1"
    done = subprocess.run(command, shell=True, input="", capture_output=True, text=True, timeout=300)
    assert (done.stdout, "traingate:" in done.stderr) == ("y\n", False)


def test_code_that_cannot_be_unpacked_is_refused(shell_image, project):
    request = build_request(shell_image, output=project / "out", script=project / "code/job.py")
    request["HyperParameters"]["sagemaker_submit_directory"] = f"file://{project}/code.tar.gz"
    write_files(project, {"job.json": json.dumps(request), "code.tar.gz": "no archive"})
    done = traingate("shell", "--request", "job.json", "--", "true", cwd=project)
    assert (done.returncode, "cannot be unpacked" in done.stderr) == (2, True)
