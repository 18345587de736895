"""Hold a failure against the table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from traingate.causes.diagnosis import Diagnosis
from traingate.causes.failure import Failure
from traingate.causes.logged_errors import since_last_error
from traingate.causes.row import Cause
from traingate.causes.table import CAUSES, FAULTS_OF_A_SERVER

_LONGEST_LINE_READ = 4000
_LONGEST_FACT = 400
_WARNING = re.compile(r"\bwarn(ing)?\b|Warning:", re.IGNORECASE)


def diagnose(failure: Failure) -> Diagnosis | None:
    causes = [each for each in CAUSES if failure.kind in each.kinds]
    usual, last_resorts = ([each for each in causes if each.last_resort == last] for last in (False, True))
    if failure.kind != "serving":
        return _first_fit(failure, usual) or _first_fit(failure, last_resorts)
    return (
        _first_fit(failure, [each for each in usual if each.name in FAULTS_OF_A_SERVER])
        or _first_fit(replace(failure, error=since_last_error(failure.error)), usual)
        or _first_fit(failure, last_resorts)
    )


def _first_fit(failure: Failure, causes: Sequence[Cause]) -> Diagnosis | None:
    for cause, match in _symptoms(failure, causes):
        # Evidence comes from the image and from the user's archives. No fault there may cost the job its result.
        with suppress(Exception):
            facts = cause.evidence(failure, match) if cause.evidence else {}
            if facts is not None:
                words = {name: _brief(str(text)) for name, text in {**match.groupdict(""), **facts}.items()}
                return Diagnosis(cause.name, cause.problem.format(**words), cause.remedy.format(**words))
    return None


def _brief(text: str) -> str:
    """Never cut inside a word: half a credential would not be known for one, and so not be hidden."""
    return text if len(text) <= _LONGEST_FACT else text[:_LONGEST_FACT].rpartition(" ")[0] + "…"


def _symptoms(failure: Failure, causes: Sequence[Cause]) -> Iterator[tuple[Cause, re.Match[str]]]:
    """The last telling line comes first, as earlier ones are often errors that the program got over."""
    lines = (line[-_LONGEST_LINE_READ:] for line in reversed(failure.error.splitlines()))
    errors = (line for line in lines if not _WARNING.search(line) or re.search(r"Error\b", line))
    for place, text in [("ending", failure.ending), *(("error", line) for line in errors)]:
        for cause in causes:
            if cause.seen_in == place and (match := re.search(cause.symptom, text)):
                yield cause, match
