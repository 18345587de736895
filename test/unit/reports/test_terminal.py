import os
import pty
import sys
from pathlib import Path

import pytest

from support.sample_verdicts import at, full_verdict, verdict_of
from traingate.reports.terminal import live_progress, print_summary
from traingate.verdict import progress as events
from traingate.verdict.records import CheckResult, JobRecord

PASSED = CheckResult(id="image.starts", outcome="passed")


@pytest.fixture(autouse=True)
def usual_colours(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")


def test_summary_of_a_rejection(capsys):
    failed = CheckResult(
        id="model.present",
        outcome="failed",
        problem="The job saved nothing.",
        remedy="Save to /opt/ml/model.",
        reproduce="traingate check trainer:1 --only model.present",
        logs="saving to /tmp\n",
    )
    print_summary(verdict_of(PASSED, failed), Path("out"))
    assert capsys.readouterr().out.splitlines() == [
        "",
        "failed   model.present",
        "  The job saved nothing.",
        "  | saving to /tmp",
        "  Remedy: Save to /opt/ml/model.",
        "  Reproduce: traingate check trainer:1 --only model.present",
        "",
        "Policy: none",
        "Baseline: none",
        "Report: out/report.html",
        "Rejected: trainer:1 (1 failed, 1 passed in 1 min 40 s). model.present: The job saved nothing.",
    ]


def test_an_approval_that_only_probed_cannot_pass_for_one_that_trained(capsys):
    probed = CheckResult(
        id="training.job", outcome="skipped", could_not_check=True, problem="Only probes ran."
    )
    gaps = {"unproven": {"trains": "Only probes ran. Name a script."}, "lowered": {"model.present": "off"}}
    print_summary(verdict_of(PASSED, probed, proven=("starts",), policy_path="../traingate.toml", **gaps))
    assert capsys.readouterr().out.splitlines()[1:] == [
        "Could not check training.job.",
        "Policy: ../traingate.toml",
        "Baseline: none",
        "Turned off or lowered: model.present (off)",
        "Proven: starts",
        "Not proven: trains. Only probes ran. Name a script.",
        "Approved, with checks off or lowered, but training is not proven: trainer:1 "
        "(1 not checked, 1 passed in 1 min 40 s)",
    ]


def test_the_log_that_is_shown_is_not_the_baselines(capsys):
    jobs = [
        JobRecord(
            name=name,
            status="Completed",
            started=at(0),
            ended=at(1),
            baseline=name == "old",
            logs=f"{name}\n" * 9,
        )
        for name in ("new", "old")
    ]
    print_summary(
        verdict_of(CheckResult(id="baseline.accuracy", outcome="failed", jobs=("new", "old")), jobs=jobs)
    )
    assert [line for line in capsys.readouterr().out.splitlines() if "|" in line] == ["  | new"] * 8


def test_a_partial_run_does_not_read_as_an_approval(capsys):
    print_summary(verdict_of(PASSED, CheckResult(id="image.user", outcome="warned"), only=("image",)))
    note, _, _, last = capsys.readouterr().out.splitlines()[-4:]
    assert note == "Note: This run was narrowed to image. It is no approval to release."
    assert last.startswith("Approved, with warnings (partial run): trainer:1")


def test_text_cannot_act_on_a_terminal_or_a_ci_service(capsys):
    print_summary(full_verdict("[bold]\x1b[2J\r:smile:\n::error::forged ##[error]too"))
    shown = capsys.readouterr().out
    assert r"[bold]\x1b[2J\r:smile:" in shown
    assert "\x1b" not in shown
    assert "##[" not in shown
    assert not [line for line in shown.splitlines() if line.lstrip().startswith("::")]


@pytest.mark.parametrize(
    ("variables", "coloured"), [(["FORCE_COLOR"], True), (["FORCE_COLOR", "NO_COLOR"], False)]
)
def test_colour_follows_the_usual_variables(variables, coloured, capsys, monkeypatch):
    for name in variables:
        monkeypatch.setenv(name, "1")
    print_summary(verdict_of(PASSED))
    assert ("\x1b[" in capsys.readouterr().out) == coloured


def play(progress):
    verdict = full_verdict("words from the image")
    progress(events.GateStarted(verdict_of().image, ("image.starts", "training.job")))
    progress(events.Retrying(verdict.checks[0].attempts[0]))
    progress(events.CheckStarted("training.job"))
    progress(events.JobStarted("mnist"))
    progress(events.JobFinished(verdict.jobs[0]))
    progress(events.CheckFinished(verdict["training.job"]))


def test_progress_in_a_log_is_plain_lines_with_no_text_from_the_image(capsys):
    with live_progress() as progress:
        play(progress)
    shown = capsys.readouterr()
    assert shown.out == ""
    assert shown.err.splitlines() == [
        "Checking trainer:1 (sha256:abababababab) under no policy",
        "  retrying mnist after a fault of the infrastructure",
        "  job      mnist ended after 50.0 s",
        "  failed   training.job",
    ]


def test_progress_on_a_terminal_counts_and_gives_the_cursor_back(monkeypatch):
    screen, device = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, os.fdopen(device, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        with live_progress() as progress:
            play(progress)
        print("END", file=terminal, flush=True)
        shown = b""
        while b"END" not in shown:
            shown += reader.read(4096)
    assert b"1/2 training.job" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")


def test_a_run_in_which_nothing_passed_says_why_it_is_undecided(capsys):
    print_summary(verdict_of(CheckResult(id="image.size", outcome="skipped")), None)
    assert "No check passed, so nothing was shown." in capsys.readouterr().out


def test_checks_with_one_error_are_told_once_and_another_error_is_not_folded(capsys):
    def failed(check_id, error):
        return CheckResult(id=check_id, outcome="failed", problem=f"{check_id} ended: ImportError: {error}")

    checks = [
        failed("a.one", "numpy is too new"),
        failed("a.two", "numpy is too new"),
        failed("a.three", "no libgomp"),
    ]
    print_summary(verdict_of(*checks))
    shown = capsys.readouterr().out.splitlines()
    assert [line for line in shown if line.startswith("failed")] == ["failed   a.one", "failed   a.three"]
    assert "  The same error in: a.two" in shown


def test_a_stopped_check_speaks_for_itself_when_its_cause_is_not_shown(capsys):
    stopped = CheckResult(
        id="model.loads",
        outcome="skipped",
        required=True,
        problem="No job completed.",
        stopped_by="training.job",
    )
    print_summary(verdict_of(stopped, CheckResult(id="training.job", outcome="skipped"), only=("model",)))
    assert capsys.readouterr().out.endswith(". model.loads: No job completed.\n")
