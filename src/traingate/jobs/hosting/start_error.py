"""The error of a server that never came up."""

from traingate.causes.diagnosis import Diagnosis
from traingate.errors import TraingateError
from traingate.text import shortened, without_commands

_LINES_SHOWN = 20


class StartError(TraingateError):
    """An endpoint's container never became healthy."""

    def __init__(self, diagnosis: Diagnosis, log_tail: str = "") -> None:
        super().__init__(diagnosis.problem, diagnosis.remedy)
        self.cause: str = diagnosis.cause
        """A short name for why the container did not start."""
        self.log_tail: str = log_tail
        """The end of the container's stdout and stderr."""

    def __str__(self) -> str:
        lines = [f"  {shortened(line, 500)}" for line in self.log_tail.splitlines()[-_LINES_SHOWN:]]
        return without_commands("\n".join([super().__str__(), *(["The log ends:", *lines] if lines else [])]))
