"""Hold a failure against the table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from traingate.causes.diagnosis import Diagnosis
from traingate.causes.failure import Failure
from traingate.causes.row import Cause
from traingate.causes.table import CAUSES
from traingate.errors import TraingateError
from traingate.text import shortened

_LONGEST_LINE_READ = 4000
_LONGEST_FACT = 400
_WARNING = re.compile(r"\bwarn(ing)?\b|Warning:", re.IGNORECASE)


def diagnose(failure: Failure) -> Diagnosis | None:
    for last_resort in (False, True):
        causes = [each for each in CAUSES if failure.kind in each.kinds and each.last_resort == last_resort]
        for cause, match in _symptoms(failure, causes):
            # To ask the image can fail in its turn, which must not cost the job its result.
            with suppress(TraingateError, OSError):
                facts = cause.evidence(failure, match) if cause.evidence else {}
                if facts is not None:
                    said = {**match.groupdict(""), **facts}
                    words = {name: shortened(str(text), _LONGEST_FACT) for name, text in said.items()}
                    return Diagnosis(cause.name, cause.problem.format(**words), cause.remedy.format(**words))
    return None


def _symptoms(failure: Failure, causes: Sequence[Cause]) -> Iterator[tuple[Cause, re.Match[str]]]:
    """The last telling line comes first, as earlier ones are often errors that the program got over."""
    lines = (line[-_LONGEST_LINE_READ:] for line in reversed(failure.error.splitlines()))
    errors = (line for line in lines if not _WARNING.search(line) or re.search(r"Error\b", line))
    for place, text in [("ending", failure.ending), *(("error", line) for line in errors)]:
        for cause in causes:
            if cause.seen_in == place and (match := re.search(cause.symptom, text)):
                yield cause, match
