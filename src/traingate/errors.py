"""Expected errors: each says what is wrong, what to do, and which exit status it means."""

from enum import IntEnum


class ExitStatus(IntEnum):
    GOOD = 0
    FAILED = 1
    USAGE = 2
    UNDECIDED = 3
    INTERRUPTED = 130


class TraingateError(Exception):
    """The base of traingate's errors.

    By itself it means that the job failed, the artifact is broken or the image is refused.
    """

    exit_status: ExitStatus = ExitStatus.FAILED
    """The integer that the command line exits with on this error. It is 1 unless a subclass says otherwise."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem: str = problem
        """What is wrong."""
        self.remedy: str = remedy
        """What to do about it. It may be empty."""

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}" if self.remedy else self.problem


class UsageError(TraingateError):
    """The arguments, the configuration or the request are wrong. The exit status is 2."""

    exit_status = ExitStatus.USAGE


class UndecidedError(TraingateError):
    """Something that the answer depends on is missing, so there is no answer. The exit status is 3."""

    exit_status = ExitStatus.UNDECIDED


class InfrastructureError(UndecidedError):
    """Docker, the disk or the network failed. The image is not to blame, and a retry may help."""


class NoGpuError(UndecidedError):
    """The daemon has no GPU to give."""
