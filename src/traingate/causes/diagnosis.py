"""A cause that fits a failure. This is all that a job which succeeds has to import."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from traingate.text import shortened

LIKELY_CAUSE = "Likely cause: "
LAST_ERROR = "The last error in its log is: "


@dataclass(frozen=True)
class Diagnosis:
    """Why a job or a server failed, as far as its log and its settings show."""

    cause: str
    """Its name among [the known causes](causes.md), such as `missing-channel`."""
    problem: str
    """What went wrong, in terms of this job."""
    remedy: str
    """What to change."""
    _explains: str = field(default="", repr=False, compare=False)
    """How a server's failure is known without its log, such as `exited`."""

    def after(self, symptom: str) -> "Diagnosis":
        """Return the same, with a sentence put before its problem."""
        return Diagnosis(self.cause, f"{symptom} {self.problem}", self.remedy)

    def __str__(self) -> str:
        return f"{LIKELY_CAUSE}{self.problem}\nRemedy: {self.remedy}"


def closing_lines(warnings: Sequence[str], diagnosis: Diagnosis | None) -> list[str]:
    """The end of a job's summary. The cause comes last, where a terminal leaves it in sight."""
    cause = [str(diagnosis)] if diagnosis else []
    return [f"Warning: {shortened(warning, 2000)}" for warning in warnings if warning not in cause] + cause
