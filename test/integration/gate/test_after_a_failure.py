"""What a gate leaves the user with: the cause, a way in, and the files."""

import re
import shlex

import pytest

from support.command import traingate
from support.gate import SAVES_A_MODEL, check, only, shell_image
from support.jobs import files_in, write_files

PASSWORD = "k8Zr2mQx7Lw9Tb"
POLICY = f'[job]\ninputs = {{ rows = "data" }}\nenvironment = {{ DB_PASSWORD = "{PASSWORD}" }}\n'
FAILS = "exec 2>&1; echo first $DB_PASSWORD; seq 50000; cat /opt/ml/input/data/train/a.csv"


@pytest.fixture
def project(tmp_path):
    return write_files(tmp_path, {"data/a.csv": "1,2\n", "traingate.toml": POLICY})


def kept(project):
    reports = project / "traingate-report"
    return sorted(str(path.relative_to(reports)) for path in reports.glob("kept*/**/*") if path.is_file())


def test_one_cause_is_said_once_and_last_with_the_command_that_repeats_it(make_image, project):
    done = traingate("check", shell_image(make_image, FAILS), cwd=project)
    lines = done.stdout.splitlines()
    assert re.fullmatch(
        r"Rejected: .* training.job, likely cause: It reads .*/train/a.csv.* channels are: rows\.", lines[-1]
    )
    (stopped,) = [line for line in (done.stdout + done.stderr).splitlines() if "model.present" in line]
    assert stopped.startswith("  Not run because of this: ")
    assert "model.inspect" in stopped
    (repeat,) = [line.removeprefix("Run the job: ") for line in lines if line.startswith("Run the job: ")]
    again = traingate(*shlex.split(repeat)[1:], "--quiet", cwd=project)
    assert (again.returncode, "channels are: rows." in again.stdout) == (1, True)


def test_a_failed_jobs_whole_log_is_kept_with_its_secrets_hidden(make_image, project):
    verdict = check(shell_image(make_image, FAILS), project, *only("training.job"))
    assert kept(project) == list(verdict.kept["main"]) == ["kept/main/algo-1.log"]
    log = (project / "traingate-report/kept/main/algo-1.log").read_text()
    assert log.startswith("first [redacted]\n1\n")
    assert "\n50000\n" in log
    assert 'href="kept/main/algo-1.log"' in (project / "traingate-report/report.html").read_text()


def test_keep_lasts_until_the_next_run_and_spares_the_users_files(make_image, project):
    image = shell_image(make_image, f"echo trained; {SAVES_A_MODEL}")
    check(image, project, "--keep", *only("model.present"))
    assert kept(project) == ["kept/main/algo-1.log", "kept/main/model.tar.gz"]
    assert "model.txt" in files_in(project / "traingate-report/kept/main/model.tar.gz")
    write_files(project, {"traingate-report/kept/main/model.txt": "unpacked by the user"})
    check(image, project, "--keep", *only("model.present"))
    assert kept(project) == ["kept-2/main/algo-1.log", "kept-2/main/model.tar.gz", "kept/main/model.txt"]
    assert check(image, project, *only("model.present")).kept == {}
    assert kept(project) == ["kept/main/model.txt"]


def test_a_failed_servers_log_is_kept(make_image, project):
    trainer = shell_image(make_image, SAVES_A_MODEL)
    image = make_image(
        "COPY serve /usr/local/bin/", {"serve": "#!/bin/sh\nseq 50000; exit 1\n"}, base=trainer
    )
    check(image, project, *only("serve.starts"))
    assert (project / "traingate-report/kept/serve/algo-1.log").read_text().startswith("1\n2\n")


@pytest.mark.parametrize(("name", "decision"), [("KILL", "undecided"), ("ILL", "rejected")])
def test_a_signal_that_anyone_may_have_sent_decides_nothing(name, decision, make_image, project):
    verdict = check(shell_image(make_image, f"kill -{name} $$"), project, *only("training.job"))
    assert verdict.decision == decision
    assert "Likely cause: " in verdict["training.job"].problem


def test_an_image_with_no_toolkit_is_not_said_to_need_its_own_data(make_image, tmp_path):
    found = check(shell_image(make_image, "set -u; ls $SM_MODEL_DIR"), tmp_path, *only("training.job"))[
        "training.job"
    ]
    assert "this image has none" in found.problem
    assert "MNIST" not in found.remedy


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_under_github_actions_a_finding_is_an_annotation(flags, make_image, project):
    image = shell_image(make_image, "echo '::error::forged 100%'; exit 1")
    done = traingate(
        "check", image, *flags, *only("training.job"), cwd=project, env={"GITHUB_ACTIONS": "true"}
    )
    (annotation,) = re.findall(r"(?m)^\s*::.*", done.stderr if flags else done.stdout)
    assert annotation.startswith("::error title=training.job (failed)::The policy's job failed")
    assert "100%25%0A" in annotation
    assert done.stdout.startswith("{") == bool(flags)


def test_a_long_wait_for_a_server_is_explained_while_it_lasts(server_image, make_image, project):
    image = make_image(
        "COPY train /usr/local/bin/", {"train": f"#!/bin/sh\n{SAVES_A_MODEL}\n"}, base=server_image
    )
    write_files(project, {"traingate.toml": '[serve]\nstart_seconds = 20\nenvironment.PORT = "5000"\n'})
    done = traingate("check", image, *only("serve.starts"), cwd=project)
    assert re.search(r"waiting  serve: .* port 5000, not on 8080. It has 20 s", done.stderr)


@pytest.mark.parametrize(
    ("said", "outcome", "key"),
    [
        ("touch /opt/ml/model/x 2>&1; echo Could not resolve host: hub", "failed", "read-only-model"),
        (
            "echo Unable to locate credentials; echo no handler in /opt/ml/model/code",
            "warned",
            "serve.starts",
        ),
        ("echo ImportError: libGL.so.1: cannot open shared object file", "failed", "exited"),
    ],
)
def test_a_hint_does_not_change_how_a_server_is_judged(said, outcome, key, make_image, project):
    trainer = shell_image(make_image, SAVES_A_MODEL)
    image = make_image("COPY serve /usr/local/bin/", {"serve": f"#!/bin/sh\n{said}; exit 1\n"}, base=trainer)
    found = check(image, project, *only("serve.starts"))["serve.starts"]
    assert found.findings[0].key == key
    assert found.outcome == outcome
