"""Call the checks one after another, while the work that they need runs ahead of them."""

import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from traingate.checks.core.catalogue import STARTS, Check
from traingate.checks.core.outcomes import CheckEnded
from traingate.checks.core.pool import Trace, tracing
from traingate.checks.core.subject import Subject
from traingate.errors import TraingateError
from traingate.verdict.progress import CheckStarted
from traingate.verdict.records import CheckResult, Comparison

Settle = Callable[[CheckResult], CheckResult]
"""Takes what a check found, and returns it as the policy judges it."""


def run_checks(subject: Subject, checks: Sequence[Check], settle: Settle) -> list[Comparison]:
    """Call `settle` once for each check, and return what they compared with the baseline."""
    comparisons: list[Comparison] = []

    def run(entry: Check) -> CheckResult:
        subject.pool.announce(CheckStarted(entry.id))
        with tracing(Trace()) as trace:
            found = _call(entry, subject)
        comparisons.extend(trace.comparisons)
        return settle(replace(found, jobs=tuple(trace.jobs), attempts=tuple(trace.attempts)))

    cannot_start = any(run(entry).outcome == "failed" for entry in checks if entry.id == STARTS)
    others = [entry for entry in checks if entry.id != STARTS]
    worthwhile = [entry for entry in others if entry.group == "image" or not cannot_start]
    _start_shared_work(subject, worthwhile)
    for entry in others:
        if entry in worthwhile:
            run(entry)
        else:  # The image is rejected already, and nothing says whether the check would have applied.
            problem = f"`train` cannot start ({STARTS}), so no job was run."
            settle(
                CheckResult(
                    id=entry.id, title=entry.title, outcome="skipped", problem=problem, stopped_by=STARTS
                )
            )
    return comparisons


def _start_shared_work(subject: Subject, checks: Sequence[Check]) -> None:
    for work in dict.fromkeys(work for entry in checks for work in entry.needs_alone):
        subject.pool.start(partial(work, subject))
        subject.pool.wait_until_idle()
    for work in dict.fromkeys(work for entry in checks for work in entry.needs):
        subject.pool.start(partial(work, subject))


def _call(entry: Check, subject: Subject) -> CheckResult:
    """Only a return passes. Whatever a check raises by accident, a bare `assert` too, decides nothing."""
    result = partial(CheckResult, id=entry.id, title=entry.title, outcome="error", required=True)
    started = time.monotonic()
    try:
        note = subject.pool.retrying(entry.id, partial(entry.function, subject))
        found = result(outcome="passed", note=note or "")
    except CheckEnded as end:
        remedy = end.remedy or (entry.remedy if end.outcome in ("failed", "warned") else "")
        found = result(
            outcome=end.outcome,
            required=end.required,
            could_not_check=end.could_not_check,
            problem=end.problem,
            remedy=remedy,
            note=end.note,
            logs=end.logs,
            findings=end.findings,
            stopped_by=end.stopped_by,
        )
    except TraingateError as error:
        found = result(problem=error.problem, remedy=error.remedy)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        found = result(
            problem=f"The check broke: {type(error).__name__}: {error}",
            remedy="Unless the disk is full, this is traingate's own fault; please report it with the log.",
            logs="".join(traceback.format_exception(error)),
        )
    return replace(found, seconds=round(time.monotonic() - started, 3))
