import threading

import pytest

from support.gate import bare_subject
from traingate.checks.core import pool
from traingate.checks.core.catalogue import STARTS, Check
from traingate.checks.core.loop import run_checks
from traingate.checks.core.outcomes import Failed, Inconclusive, NotApplicable, NotRun, Warned
from traingate.checks.core.pool import leaving_out_jobs, shared
from traingate.errors import InfrastructureError
from traingate.gate.ledger import Ledger
from traingate.policy.rules import Policy
from traingate.verdict.progress import Retrying
from traingate.verdict.records import CheckResult


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(pool, "RETRY_PAUSE_SECONDS", 0)


def entry(check_id, function, needs=(), needs_alone=()):
    return Check(
        id=check_id,
        title="holds",
        remedy="usual",
        function=function,
        needs=needs,
        needs_alone=needs_alone,
        essential=False,
    )


def raising(error):
    def function(subject):
        raise error

    return function


def run(*checks, progress=None):
    ledger = Ledger(Policy(), ["traingate", "check", "my image"])
    with bare_subject(progress=progress) as subject:
        run_checks(subject, checks, ledger.add)
    assert [result.id for result in ledger.results] == [check.id for check in checks]
    return ledger.results


def test_a_check_passes_by_returning():
    (result,) = run(entry("model.a", lambda subject: f"saw {subject.image.reference}"))
    assert (result.outcome, result.note, result.remedy) == ("passed", "saw candidate:1", "")
    assert result.reproduce == "traingate check 'my image' --only model.a"


def test_each_way_to_end_has_its_outcome():
    endings = {
        Failed("harm"): ("failed", True, "usual"),
        Warned("doubt", "special"): ("warned", True, "special"),
        NotApplicable("no such thing"): ("skipped", False, ""),
        NotRun("no GPU"): ("skipped", True, ""),
        Inconclusive("who knows"): ("error", True, ""),
    }
    results = run(*(entry(f"model.{number}", raising(error)) for number, error in enumerate(endings)))
    assert [(result.outcome, result.required, result.remedy) for result in results] == list(endings.values())
    assert [result.problem for result in results] == [error.problem for error in endings]


@pytest.mark.parametrize(
    "error",
    [
        KeyError("bug"),
        AssertionError(),
        SystemExit(0),
        pytest.skip.Exception("skip"),
        pytest.xfail.Exception("xfail"),
        pytest.exit.Exception("exit", 0),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_check_that_breaks_never_passes(error):
    broken, _ = run(entry("model.a", raising(error)), entry("model.b", lambda subject: None))
    assert broken.outcome == "error"


def test_ctrl_c_is_not_swallowed():
    with pytest.raises(KeyboardInterrupt):
        run(entry("model.a", raising(KeyboardInterrupt())))


def test_shared_work_runs_once_and_side_by_side():
    both_started, calls = threading.Barrier(2, timeout=60), []

    def work(name):
        @shared
        def job(subject):
            calls.append(name)
            both_started.wait()
            return name

        return job

    first, second = work("first"), work("second")
    results = run(
        entry("model.a", first, [first]), entry("model.b", second, [second]), entry("model.c", first)
    )
    assert [result.note for result in results] == ["first", "second", "first"]
    assert sorted(calls) == ["first", "second"]


def test_timed_work_ends_before_any_other_starts():
    order = []

    @shared
    def timed(subject):
        threading.Event().wait(0.1)
        order.append("timed")

    other = shared(lambda subject: order.append("other"))
    run(entry("model.a", other, [other]), entry("baseline.b", timed, needs_alone=[timed]))
    assert order == ["timed", "other"]


def test_no_job_starts_for_an_image_that_cannot_start():
    started = []
    job = shared(started.append)
    results = run(
        entry(STARTS, raising(Failed("no train"))),
        entry("image.other", lambda subject: None),
        entry("training.job", job, [job]),
    )
    assert [result.outcome for result in results] == ["failed", "passed", "skipped"]
    assert not started


def flaky(failures, error):
    calls = []

    @shared
    def job(subject):
        calls.append(subject)
        if len(calls) <= failures:
            raise error

    return job, calls


def test_a_fault_of_the_infrastructure_is_retried_and_shown_on_each_check_that_waited():
    job, _ = flaky(2, InfrastructureError("Docker hiccuped"))
    events = []
    results = run(entry("model.a", job, [job]), entry("model.b", job), progress=events.append)
    assert [(result.outcome, len(result.attempts)) for result in results] == [("passed", 2), ("passed", 2)]
    assert [event.attempt.problem for event in events if isinstance(event, Retrying)] == [
        "Docker hiccuped"
    ] * 2


def test_retries_end_and_do_not_multiply():
    job, calls = flaky(99, InfrastructureError("Docker is gone"))
    outer = shared(lambda subject: job(subject))
    (result,) = run(entry("model.a", outer))
    assert (result.outcome, result.problem, len(calls)) == ("error", "Docker is gone (3 attempts)", 3)


@pytest.mark.parametrize(("failures", "outcome"), [(2, "passed"), (99, "error")])
def test_the_retries_of_work_whose_jobs_are_left_out_are_shown_however_it_ends(failures, outcome):
    job, _ = flaky(failures, InfrastructureError("Docker hiccuped"))

    def check(subject):
        with leaving_out_jobs():
            job(subject)

    (result,) = run(entry("model.a", check))
    assert (result.outcome, len(result.attempts)) == (outcome, 2)


def test_the_images_own_failure_is_never_retried():
    job, calls = flaky(1, Failed("flaky image"))
    assert (run(entry("model.a", job))[0].outcome, len(calls)) == ("failed", 1)


def test_a_secret_that_was_found_is_blanked_in_results():
    ledger = Ledger(Policy(), ["traingate"])
    ledger.redactor.add(b"correct-horse-battery")
    found = CheckResult(
        id="training.job", outcome="failed", problem="key correct-horse-battery", logs="correct-horse-b"
    )
    result = ledger.cleared(ledger.add(found))
    assert "horse" not in repr(result)
    assert result.problem == "key [redacted]"
