"""`traingate check` and `init` from the outside: reports, a team's tests, bad input, and being stopped."""

import json
import os
import re
import signal
import subprocess

import pytest

from support.command import TRAINGATE, traingate
from support.gate import SAVES_A_MODEL, check, explained, findings, only, shell_image, waiver
from traingate.checks.core import pool
from traingate.daemon.workspace import PID_LABEL
from traingate.errors import InfrastructureError
from traingate.gate.run import check_image, load_policy
from traingate.jobs import start_job
from traingate.verdict.progress import GateStarted


@pytest.fixture(scope="module")
def sound(make_image):
    return shell_image(make_image, SAVES_A_MODEL)


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout


def test_a_teams_tests_count_but_cannot_touch_the_built_in_checks(sound, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_collection_modifyitems(items):\n"
        "    items[:] = [item for item in items if item.name.startswith('test_our')]\n"
    )
    (tmp_path / "test_ours.py").write_text(
        "def test_our_job(gate_job, model_archive, image_uri):\n"
        "    assert gate_job.image_id == image_uri\n"
        "    assert 'model.txt' in model_archive(gate_job)\n"
        "def test_our_labels(gate_job, model_archive):\n"
        "    assert 'labels.txt' in model_archive(gate_job)\n"
    )
    policy = 'tests = ["test_ours.py"]\nrequired = ["tests.test_ours.py::test_renamed"]\n' + waiver(
        "image.size"
    )
    verdict = check(sound, tmp_path, policy=policy, env={"PYTEST_ADDOPTS": "--collect-only"})
    assert findings(verdict) == {
        "model.format": "warned",
        "tests.test_ours.py::test_our_labels": "failed",
        "tests.test_ours.py::test_renamed": "skipped",
    }, explained(verdict)
    assert verdict["tests.test_ours.py::test_our_job"].outcome == verdict["training.job"].outcome == "passed"
    assert (len(verdict.jobs), [each.check for each in verdict.unused_waivers]) == (1, ["image.size"])


def test_a_narrowed_run_is_partial_and_cannot_leave_out_what_is_required(sound, tmp_path):
    done = traingate("check", sound, "--only", "image.starts", "--json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, report["partial"], report["jobs"]) == (0, True, [])
    assert report == json.loads((tmp_path / "traingate-report" / "report.json").read_text())
    assert check(sound, tmp_path, *only("gpu")).decision == "undecided"
    verdict = check(sound, tmp_path, *only("image.starts"), policy='required = ["training.job"]')
    assert findings(verdict) == {"training.job": "skipped"}


@pytest.mark.parametrize(
    ("arguments", "policy", "status", "words"),
    [
        (["--only", "model.load"], "", 2, "Did you mean model.loads?"),
        (["--olny", "model"], "", 2, "unrecognized arguments"),
        (["--baseline"], "", 2, "expected one argument"),
        (["--sign", "absent.pem"], "", 2, "absent.pem"),
        (["--baseline", "traingate-no-such-image:1"], "", 3, "traingate-no-such-image:1"),
        ([], "job.hots = 1", 2, "line 1"),
        ([], "job.inputs.'a b' = '.'", 2, "ChannelName"),
        ([], "goldens = ['.']", 2, "golden"),
    ],
    ids=["only", "flag", "no-value", "key", "baseline", "policy", "request", "goldens"],
)
def test_bad_input_is_refused_before_any_job_and_leaves_no_old_approval(
    sound, tmp_path, arguments, policy, status, words
):
    (tmp_path / "traingate.toml").write_text(policy)
    reports = tmp_path / "reports"
    reports.mkdir()
    for name in ("attestation.json", "report.json", "junit.xml", "report.html", "notes.txt"):
        (reports / name).write_text("approved")
    done = traingate("check", sound, "--report-dir", reports, *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr
    assert "Checking" not in done.stderr
    assert [path.name for path in reports.iterdir()] == ["notes.txt"]


def test_the_tag_is_resolved_once(sound, base_image, tmp_path):
    tag = f"traingate-test-moving:{tmp_path.name.lower()}-{id(tmp_path)}"
    docker("tag", sound, tag)

    def move_the_tag(event):
        if isinstance(event, GateStarted):
            docker("tag", base_image, tag)

    try:
        verdict = check_image(tag, only=["image.starts", "model.present"], progress=move_the_tag)
    finally:
        docker("rmi", tag)
    assert (verdict.image.id, verdict.decision) == (sound, "approved")


def test_a_job_that_the_infrastructure_loses_is_tried_again(sound, monkeypatch):
    class Unreliable:
        has_gpu, faults = False, iter([InfrastructureError("Docker hiccuped")])

        def start_job(self, request, options):
            for fault in self.faults:
                raise fault
            return start_job(request, options)

    monkeypatch.setattr(pool, "RETRY_PAUSE_SECONDS", 0)
    result = check_image(sound, only=["training.job"], service=Unreliable())["training.job"]
    assert (result.outcome, [attempt.problem for attempt in result.attempts]) == (
        "passed",
        ["Docker hiccuped"],
    )


def test_sigterm_ends_the_run_with_no_report_and_nothing_left(make_image, tmp_path, monkeypatch):
    image = shell_image(make_image, "sleep 600")
    monkeypatch.setenv("TRAINGATE_SCRATCH", str(tmp_path / "scratch"))
    with subprocess.Popen(
        [*TRAINGATE, "check", image, "--only=training"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as gate:
        ours = ["--filter", f"label={PID_LABEL}={gate.pid}"]
        while "train" not in docker("ps", "--format", "{{.Command}}", *ours):
            assert gate.poll() is None
        gate.send_signal(signal.SIGTERM)
        gate.communicate(timeout=300)
    assert gate.returncode == 130
    assert docker("ps", "-aq", *ours) + docker("network", "ls", "-q", *ours) == ""
    assert not [*(tmp_path / "traingate-report").iterdir(), *(tmp_path / "scratch").glob("*/*")]


def test_a_teams_tests_end_with_a_gate_that_is_killed(sound, tmp_path):
    (tmp_path / "traingate.toml").write_text('tests = ["test_ours.py"]')
    os.mkfifo(tmp_path / "alive")
    (tmp_path / "test_ours.py").write_text(
        "import time\ndef test_waits():\n    with open('alive', 'w'):\n        time.sleep(3600)\n"
    )
    command = [*TRAINGATE, "check", sound, "--only=tests"]
    environment = os.environ | {"TRAINGATE_SCRATCH": str(tmp_path / "scratch")}
    with (
        subprocess.Popen(command, cwd=tmp_path, env=environment) as gate,
        (tmp_path / "alive").open() as alive,
    ):
        gate.kill()
        assert alive.read() == ""  # It returns only when the test has let go of its end.


def test_init_writes_a_policy_that_changes_nothing_until_it_is_uncommented(sound, tmp_path):
    assert traingate("init", sound, cwd=tmp_path).returncode == 0
    path = tmp_path / "traingate.toml"
    text = path.read_text()
    assert "runs its own algorithm" in text
    assert not load_policy(path).job.is_described
    for folder in ("test/gate", "goldens", "data/sample"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "data/request.csv").write_text("1,2\n")
    path.write_text(re.sub(r"(?m)^# (?=\S+ = |\[\[)", "", text))
    policy = load_policy(path)
    assert (policy.job.spot, len(policy.waivers), policy.required) == (True, 1, ("model.loads",))
    assert policy.serve.content_type == "text/csv"
    again = traingate("init", sound, cwd=tmp_path)
    assert (again.returncode, load_policy(path)) == (2, policy)
