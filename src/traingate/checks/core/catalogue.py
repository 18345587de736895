"""Register a check, and list them all."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from traingate.checks.core.subject import Subject

CheckFunction = Callable[["Subject"], str | None]
"""A check passes if it returns, and may return a note of what it measured. Otherwise it raises one of `outcomes`."""

GROUPS = ("image", "contract", "training", "model", "serve", "compat", "gpu", "baseline")
STARTS = "image.starts"
"""No job runs unless this check finds that `train` can start."""


@dataclass(frozen=True, kw_only=True)
class Check:
    id: str
    title: str
    remedy: str
    function: CheckFunction
    needs: tuple[Callable[["Subject"], object], ...]
    needs_alone: tuple[Callable[["Subject"], object], ...]
    essential: bool

    @property
    def group(self) -> str:
        return self.id.partition(".")[0]

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())


_registered: dict[str, Check] = {}


def check(
    check_id: str,
    title: str,
    *,
    remedy: str,
    needs: Sequence[Callable[["Subject"], object]] = (),
    needs_alone: Sequence[Callable[["Subject"], object]] = (),
    essential: bool = False,
) -> Callable[[CheckFunction], CheckFunction]:
    """Make a `test_*(subject)` function a check. Its docstring goes into the reference.

    `title` says what must hold. `needs` lists `@shared` work to start early, while other checks' work runs.
    `needs_alone` is work that is timed, so it goes first and has the machine to itself.
    A policy can waive an `essential` check for a while, but cannot lower its severity.
    """

    def register(function: CheckFunction) -> CheckFunction:
        entry = Check(
            id=check_id,
            title=title,
            remedy=remedy,
            function=function,
            needs=tuple(needs),
            needs_alone=tuple(needs_alone),
            essential=essential,
        )
        if _registered.setdefault(check_id, entry) is not entry:
            raise ValueError(f"Two checks have the id {check_id}.")
        return function

    return register


@functools.cache
def all_checks() -> tuple[Check, ...]:
    """Every module in a group's folder is imported, so a new file needs no entry anywhere."""
    for group in GROUPS:
        package = importlib.import_module(f"traingate.checks.{group}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)

    def position(entry: Check) -> tuple[int, bool, str, int]:
        function = entry.function
        return (
            GROUPS.index(entry.group),
            not entry.essential,
            function.__module__,
            function.__code__.co_firstlineno,
        )

    return tuple(sorted(_registered.values(), key=lambda entry: (entry.id != STARTS, position(entry))))


def known_checks() -> dict[str, bool]:
    return {entry.id: entry.essential for entry in all_checks()}
