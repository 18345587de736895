"""The ways in which a check ends other than by passing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from traingate.verdict.records import Finding, Outcome, described

MAX_FINDINGS = 1000


class CheckEnded(Exception):
    """`remedy` replaces the check's usual one. `stopped_by` is the check that reports why this one cannot be made."""

    outcome: Outcome
    required = True
    could_not_check = False
    findings: tuple[Finding, ...] = ()
    note = ""

    def __init__(self, problem: str, remedy: str = "", *, logs: str = "", stopped_by: str = "") -> None:
        super().__init__(problem)
        self.problem, self.remedy, self.logs, self.stopped_by = problem, remedy, logs, stopped_by


class Failed(CheckEnded, AssertionError):
    """Harm was shown."""

    outcome = "failed"


class Warned(CheckEnded):
    """What was seen might go wrong."""

    outcome = "warned"


class NotApplicable(CheckEnded):
    """The check means nothing for this image or this policy."""

    outcome = "skipped"
    required = False


class CouldNotCheck(CheckEnded):
    """The check applies, but cannot be made. That stops an approval only if the policy requires it."""

    outcome = "skipped"
    required = False
    could_not_check = True


class NotRun(CouldNotCheck):
    """The same, and the image cannot be approved without it."""

    required = True


class Inconclusive(CheckEnded):
    """The check ran, and what it saw does not say whether the image is to blame."""

    outcome = "error"


def finding(key: str, problem: str, remedy: str = "", *, harm: bool) -> Finding:
    """`harm` says whether it rejects the image, or only warns."""
    return Finding(key=key, severity="error" if harm else "warning", problem=problem, remedy=remedy)


def raise_findings(findings: Iterable[Finding], *, logs: str = "", otherwise: NotRun | None = None) -> None:
    """End the check if it found anything. Give it everything: a waiver of one must not hide the next.

    A check that saw only a part gives `otherwise`, which is its end unless a finding rejects the image.
    """
    found = sorted(dict.fromkeys(findings), key=lambda each: each.severity != "error")
    if not found and not otherwise:
        return
    if rest := found[MAX_FINDINGS:]:
        problem = f"{len(rest):,} more findings are not listed."
        found[MAX_FINDINGS:] = [finding("unlisted", problem, harm=rest[0].severity == "error")]
    end = otherwise or (Failed if found[0].severity == "error" else Warned)(described(found), logs=logs)
    end.findings = tuple(found)
    raise end


@contextmanager
def noting(note: str) -> Iterator[str]:
    """Keep what the check has measured, however it ends."""
    try:
        yield note
    except CheckEnded as end:
        end.note = note
        raise


@contextmanager
def reported_elsewhere() -> Iterator[None]:
    """Another check already stops the image for a job or a model that is missing. Waiving that one is enough."""
    try:
        yield
    except NotRun as missing:
        raise CouldNotCheck(missing.problem, missing.remedy, stopped_by=missing.stopped_by) from missing
