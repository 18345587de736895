"""The error of a server that never came up."""

from dataclasses import replace

from traingate.causes.diagnosis import Diagnosis
from traingate.causes.table import FAULTS_OF_A_SERVER
from traingate.errors import TraingateError
from traingate.text import shortened, without_commands

_LINES_SHOWN = 20


class StartError(TraingateError):
    """An endpoint's container never became healthy."""

    def __init__(self, diagnosis: Diagnosis, log_tail: str = "") -> None:
        super().__init__(diagnosis.problem, diagnosis.remedy)
        self._explains = diagnosis._explains
        self.cause: str = diagnosis.cause
        """A short name for why the container did not start."""
        self.log_tail: str = log_tail
        """The end of the container's stdout and stderr."""

    def __str__(self) -> str:
        lines = [f"  {shortened(line, 500)}" for line in self.log_tail.splitlines()[-_LINES_SHOWN:]]
        return without_commands("\n".join([super().__str__(), *(["The log ends:", *lines] if lines else [])]))


def explained(seen: Diagnosis, found: Diagnosis | None) -> Diagnosis:
    """Add what the log shows to what was seen from outside."""
    return replace(found.after(seen.problem), _explains=seen.cause) if found else seen


def key_of(error: StartError) -> str:
    """What a verdict goes by. A cause that only explains a failure must not change how that is judged."""
    return FAULTS_OF_A_SERVER.get(error.cause) or error._explains or error.cause
