"""Expected errors: each says what is wrong, what to do, and which exit status it means."""

from enum import IntEnum


class ExitStatus(IntEnum):
    GOOD = 0
    FAILED = 1
    USAGE = 2
    UNDECIDED = 3
    INTERRUPTED = 130


class TraingateError(Exception):
    """The job failed, the artifact is broken or the image is refused; also the base of the others."""

    exit_status = ExitStatus.FAILED

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}" if self.remedy else self.problem


class UsageError(TraingateError):
    """The arguments, the configuration or the request are wrong."""

    exit_status = ExitStatus.USAGE


class UndecidedError(TraingateError):
    """Something that the answer depends on is missing, so there is no answer."""

    exit_status = ExitStatus.UNDECIDED


class InfrastructureError(UndecidedError):
    """Docker, the disk or the network failed. The image is not to blame, and a retry may help."""


class NoGpuError(UndecidedError):
    """The daemon has no GPU to give."""
