"""The service finds metrics in the log, and says nothing when it finds none."""

import re
from collections.abc import Iterable, Iterator

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import NotApplicable, NotRun, finding, raise_findings
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import data_channels
from traingate.checks.evidence.kind import require_scripts_run, takes_probes
from traingate.checks.evidence.last_values import LastValue
from traingate.checks.evidence.main_job import completed_main_job, main_job
from traingate.checks.evidence.main_log import main_notes
from traingate.checks.evidence.probe_jobs import PROBE_METRICS, plain_probe
from traingate.jobs.result import JobResult
from traingate.verdict.records import Finding

_VALIDATION = re.compile(r"(?i)(?<![a-z])val(id(ation)?)?(?![a-z])")
WHOLE_NUMBER = r"([-+.\w]*\w)"


@check(
    "contract.metrics",
    "declared metrics appear in the log",
    remedy="Print each metric to stdout or stderr in the form that its regex expects, with the number in the "
    "regex's first group.",
    needs=[main_job],
)
def test_metrics(subject: Subject) -> str | None:
    """Applies the regex of each of the policy's metrics to the main job's log. It fails if a regex never captures a
    number. It warns if one also captures something else, or misses or cuts short a host's last value. The key is the
    metric's name. It also warns if the job reports a validation metric but never opened its validation channel
    (`unread:NAME`). In script mode, it fails if what a probe job prints to stdout or to stderr does not reach the
    log (`probe_stdout`, `probe_stderr`)."""
    declared = subject.policy.metrics
    findings = list(_lost_streams(subject)) if takes_probes(subject) else []
    if not declared:
        raise_findings(findings)
        if not takes_probes(subject):
            raise NotApplicable("The policy declares no metrics.")
        return None
    if not main_job(subject).result.succeeded:
        raise_findings(findings)
    result, last = completed_main_job(subject), main_notes(subject).last_values
    abandoned = sorted(declared.keys() & {*result.abandoned_metrics, *last.abandoned})
    if abandoned:
        raise NotRun(
            f"The regex of {', '.join(abandoned)} backtracks too much, and was given up.",
            "Simplify it: a repeat within a repeat, such as (.*)*, is the usual cause.",
        )
    for name, rules in declared.items():
        findings += _faults(name, rules.regex, result, last.of[name].values())
        findings += _unfounded(name, rules.regex, result)
    raise_findings(findings)
    return ", ".join(f"{name} = {result.metrics[name]:g}" for name in declared)


def _lost_streams(subject: Subject) -> Iterator[Finding]:
    require_scripts_run(subject)
    for name in PROBE_METRICS:
        if name not in plain_probe(subject).metrics:
            problem = (
                f"What a script prints to {name.removeprefix('probe_')} does not reach the job's log, where "
                "the service looks for metrics."
            )
            yield finding(
                name, problem, "Have the launcher pass on the script's stdout and stderr.", harm=True
            )


def _faults(name: str, pattern: str, result: JobResult, last: Iterable[LastValue]) -> Iterator[Finding]:
    odd, never = result.non_numeric_metrics.get(name), name not in result.metrics
    if misread := next((value for value in last if value.misread), None):
        seen = "passes over it" if misread.captured is None else f"captures {misread.captured!r}"
        problem = f"The last {name} in the log is {misread.printed!r}, but '{pattern}' {seen}."
        yield finding(
            name, f"{problem} The service would report that wrongly.", _sound_regex(pattern), harm=never
        )
    elif odd is not None:
        problem = f"The metric {name} captured {odd!r}, which is not a number. The service drops such values."
        yield finding(name, problem, harm=never)
    elif never:
        yield finding(name, f"The metric {name} never matched '{pattern}'.", harm=True)


def _unfounded(name: str, pattern: str, result: JobResult) -> Iterator[Finding]:
    """A job need not open its validation channel, unless it goes on to report a figure for it."""
    held_out = {
        channel: read for channel, read in data_channels(result).items() if _VALIDATION.search(channel)
    }
    if (
        set(held_out.values()) == {False}
        and name in result.metrics
        and _VALIDATION.search(f"{name} {pattern}")
    ):
        problem = (
            f"The job reports {name} for validation, but never opened the channel {', '.join(held_out)}."
        )
        yield finding(f"unread:{name}", problem, "Check which data the figure is measured on.", harm=False)


def _sound_regex(pattern: str) -> str:
    """Put a whole number in the first group, where that is a simple one."""
    mended, count = re.subn(r"(?<!\\)\((?!\?)[^()]*\)", lambda _: WHOLE_NUMBER, pattern, count=1)
    if mended == pattern and count:
        return "Print the value as a plain number."
    return f"Capture signs, exponents and NaN too: '{mended if count else WHOLE_NUMBER}'."
