"""Findings as the workflow commands that GitHub Actions shows beside a run."""

from collections.abc import Iterator

from traingate.reports import causes, wording
from traingate.text import shortened, without_commands
from traingate.verdict.records import Verdict

_LEVELS = {"failed": "error", "error": "error", "not run": "error", "warned": "warning", "waived": "notice"}
_MOST_OF_A_LEVEL = 10  # GitHub shows no more for one step.
_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_TITLE = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(verdict: Verdict) -> Iterator[str]:
    findings = causes.told(verdict)
    for level in dict.fromkeys(_LEVELS.values()):
        for each in [it for it in findings if _level(it) == level][:_MOST_OF_A_LEVEL]:
            details = {"Remedy": each.check.remedy, **each.others()}
            lines = [
                shortened(each.check.problem, 2000),
                *(f"{name}: {text}" for name, text in details.items() if text),
            ]
            title = without_commands(f"{each.check.id} ({wording.status(each.check)})").translate(_IN_A_TITLE)
            message = without_commands("\n".join(lines)).translate(_IN_A_MESSAGE)
            yield f"::{level} title={title}::{message}"


def _level(told: causes.Told) -> str:
    return (
        "error"
        if any(check.leaves_undecided for check in told.stopped)
        else _LEVELS[wording.status(told.check)]
    )
