"""Say each cause once, however many checks it has tripped or stopped."""

import re
from dataclasses import dataclass, field

from traingate.causes.diagnosis import LAST_ERROR, LIKELY_CAUSE
from traingate.reports import wording
from traingate.text import shortened
from traingate.verdict.records import CheckResult, Verdict

_EXCEPTION = re.compile(r"\b\w+(?:Error|Exception): .{10,}")
_LONGEST_CAUSE = 240


@dataclass
class Told:
    """A finding, with the checks that have nothing to add to it."""

    check: CheckResult
    alike: list[CheckResult] = field(default_factory=list)
    stopped: list[CheckResult] = field(default_factory=list)

    def others(self) -> dict[str, str]:
        groups = {"The same error in": self.alike, "Not run because of this": self.stopped}
        return {label: ", ".join(check.id for check in checks) for label, checks in groups.items() if checks}


def told(verdict: Verdict) -> list[Told]:
    """Gravest first."""
    entries: dict[str, Told] = {}
    by_id: dict[str, Told] = {}
    stopped = wording.stopped_by_findings(verdict)
    for check in wording.findings(verdict):
        if check not in stopped:
            entry = by_id[check.id] = entries.setdefault(_error_of(check) or check.id, Told(check))
            if entry.check is not check:
                entry.alike.append(check)
    for check in stopped:
        by_id[check.stopped_by].stopped.append(check)
    return list(entries.values())


def _error_of(check: CheckResult) -> str:
    """A check with several findings or a waiver has more to say than one error, and a server may be another image."""
    if check.outcome != "failed" or check.group == "serve" or len(check.findings) > 1 or check.waivers:
        return ""
    errors = _EXCEPTION.findall(check.problem)
    return errors[-1].strip(' ".') if errors else ""


def cause(verdict: Verdict) -> str:
    """In one line, what keeps the image from an approval."""
    gravest = next(
        (
            each.check
            for each in told(verdict)
            if each.check.outcome == "failed" or each.check.leaves_undecided
        ),
        None,
    )
    if gravest is None:
        return "" if verdict.decision == "approved" else wording.reason(verdict)
    lines = [line for line in gravest.problem.splitlines() if line.strip()] or [gravest.title]
    for mark, label in ((LIKELY_CAUSE, ", likely cause"), (LAST_ERROR, "")):
        if line := next((line for line in lines if line.startswith(mark)), None):
            return f"{gravest.id}{label}: {shortened(line.removeprefix(mark), _LONGEST_CAUSE)}"
    first = " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]
    return f"{gravest.id}: {shortened(first, _LONGEST_CAUSE)}"


def ways_in(verdict: Verdict) -> dict[str, str]:
    """The commands that repeat the main job, if a fault may lie in it."""
    faults = [check for check in verdict.checks if check.outcome in ("failed", "error")]
    if not verdict.job_command or not any(check.jobs or check.id == "image.starts" for check in faults):
        return {}
    shell = verdict.job_command.replace("traingate run", "traingate shell", 1)
    return {"Run the job": verdict.job_command, "Look inside": shell}
