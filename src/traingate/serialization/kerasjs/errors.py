"""Why a model cannot be converted or read back."""


class KerasJsError(ValueError):
    """Says what is wrong and, in `remedy`, what to do."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class OutsideLinkError(KerasJsError):
    """An HDF5 file takes part of its content from another file."""


class MissingPartError(KerasJsError):
    """An HDF5 file lists a layer or a weight that it does not hold."""


class TooLargeError(KerasJsError):
    """The model is past a limit of size or nesting."""
