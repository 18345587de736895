"""What a run of the gate found. Every report and attestation is made from this one object."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from traingate import __version__
from traingate.errors import ExitStatus, UsageError
from traingate.policy.rules import Waiver
from traingate.policy.shapes import ShapeError, build, plain

FORMAT = 1
_REMEDY = "Give the report.json that `traingate check` wrote."

Decision = Literal["approved", "rejected", "undecided"]
Outcome = Literal["passed", "failed", "warned", "waived", "skipped", "error"]
Claim = Literal["starts", "trains", "loads", "serves"]


@dataclass(frozen=True, kw_only=True)
class ImageRecord:
    reference: str
    id: str
    diff_ids: tuple[str, ...] = ()
    repo_digests: tuple[str, ...] = ()
    size: int = 0
    kind: str = ""
    """script-mode, baked-program or algorithm; empty if it was never worked out."""
    frameworks: dict[str, str] = field(default_factory=dict)
    gpu: bool = False
    platform: str = ""
    config_digest: str = ""
    """Unlike `id`, it is the same on every daemon, and never covers another platform."""
    manifest_digest: str = ""
    """Empty on Docker's classic store, where an image has no manifest until it is pushed."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A try that a fault of the infrastructure cut short."""

    what: str
    started: datetime
    seconds: float
    problem: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that a check found."""

    key: str
    """The same from build to build, so that a waiver can name it. The check's id, if it can find only one."""
    severity: Literal["error", "warning"]
    problem: str
    remedy: str = ""
    waiver: Waiver | None = None
    aliases: tuple[str, ...] = ()
    """Other keys by which a waiver can name it."""
    new: bool | None = None
    """Whether the baseline was free of it. None if they were not compared."""


def described(findings: Sequence[Finding], limit: int = 20) -> str:
    """The gravest findings' problems, a line each."""
    gravest = [found for found in findings if found.severity == "error"] or findings
    lines = list(dict.fromkeys(found.problem for found in gravest))
    return "\n".join(lines[:limit] + ([f"There are {len(lines) - limit} more."] if lines[limit:] else []))


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    id: str
    outcome: Outcome
    problem: str = ""
    """What is wrong, or why the check was skipped. Empty if it passed."""
    remedy: str = ""
    title: str = ""
    """What must hold."""
    note: str = ""
    """What the check has measured."""
    reproduce: str = ""
    """A shell command that runs this check alone."""
    required: bool = False
    """The verdict cannot be "approved" while this check is skipped."""
    seconds: float = 0
    logs: str = ""
    jobs: tuple[str, ...] = ()
    """The names of the jobs that it judged."""
    attempts: tuple[Attempt, ...] = ()
    """The tries that were lost before the one that gave this outcome."""
    waiver: Waiver | None = None
    """The waiver that made it `waived`. Each finding has its own."""
    findings: tuple[Finding, ...] = ()
    could_not_check: bool = False
    """It is skipped although it applies: what it needs is missing."""
    stopped_by: str = ""
    """The id of the check whose finding kept this one from being made."""

    @property
    def waivers(self) -> tuple[Waiver, ...]:
        """All that this outcome rests on."""
        named = [self.waiver, *(found.waiver for found in self.findings)]
        return tuple(dict.fromkeys(filter(None, named)))

    @property
    def group(self) -> str:
        return self.id.partition(".")[0]

    @property
    def leaves_undecided(self) -> bool:
        return self.outcome == "error" or (self.outcome == "skipped" and self.required)


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    name: str
    status: str
    """Completed, Failed, Stopped or MaxRuntimeExceeded. Some probes are meant to fail or be stopped."""
    started: datetime
    ended: datetime
    hosts: int = 1
    baseline: bool = False
    """It ran in the baseline image."""
    failure_reason: str = ""
    logs: str = ""
    metrics: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    """Each metric's curve, as (seconds since the job started, value). Only finite values are kept."""

    @property
    def seconds(self) -> float:
        return (self.ended - self.started).total_seconds()


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One row of the table that puts the baseline beside the candidate."""

    check: str
    what: str
    baseline: str
    candidate: str
    worse: bool = False
    major_change: bool = False
    """The row is a package whose major version changed."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    image: ImageRecord
    checks: tuple[CheckResult, ...]
    started: datetime
    ended: datetime
    policy_digest: str
    """sha256:<hex> of the policy file's bytes, or of no bytes if there is no policy."""
    policy_path: str | None = None
    only: tuple[str, ...] = ()
    jobs: tuple[JobRecord, ...] = ()
    baseline: ImageRecord | None = None
    comparisons: tuple[Comparison, ...] = ()
    unused_waivers: tuple[Waiver, ...] = ()
    expired_waivers: tuple[Waiver, ...] = ()
    traingate_version: str = __version__
    proven: tuple[Claim, ...] = ()
    unproven: dict[str, str] = field(default_factory=dict)
    """Each other claim, with the one step that would show it."""
    lowered: dict[str, str] = field(default_factory=dict)
    """Each check that the policy sets to "off" or "warning", and each limit that it loosens."""
    serving_image: ImageRecord | None = None
    """The image that was given the artifact to serve, if it is not the one under test."""
    evidence: dict[str, str] = field(default_factory=dict)
    """The digest of each file that is kept beside the report, by its name there."""
    job_command: str = ""
    """A shell command that runs the main job alone. Empty if that was a probe job."""
    kept: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The whole logs and the artifacts of each job and server, as paths in the report's folder."""

    @property
    def decision(self) -> Decision:
        """Always derived from the checks, so that no report can disagree with them."""
        if self.with_outcome("failed"):
            return "rejected"
        if any(check.leaves_undecided for check in self.checks):
            return "undecided"
        return "approved" if self.with_outcome("passed", "warned") else "undecided"

    @property
    def partial(self) -> bool:
        """--only narrowed the run, so it is no approval to release."""
        return bool(self.only)

    @property
    def exit_status(self) -> ExitStatus:
        statuses = {"approved": ExitStatus.GOOD, "rejected": ExitStatus.FAILED}
        return statuses.get(self.decision, ExitStatus.UNDECIDED)

    @property
    def seconds(self) -> float:
        return (self.ended - self.started).total_seconds()

    def with_outcome(self, *outcomes: Outcome) -> tuple[CheckResult, ...]:
        return tuple(check for check in self.checks if check.outcome in outcomes)

    def __getitem__(self, check_id: str) -> CheckResult:
        return {check.id: check for check in self.checks}[check_id]

    def to_json(self) -> dict[str, Any]:
        """Return the content of report.json."""
        return {"format": FORMAT, "verdict": self.decision, "partial": self.partial, **plain(self)}

    @staticmethod
    def from_json(document: object) -> "Verdict":
        if not isinstance(document, dict) or type(document.get("format")) is not int:
            raise UsageError("This is not a report of traingate's: it has no format number.", _REMEDY)
        if document["format"] > FORMAT:
            raise UsageError(
                f"The report has format {document['format']}; this release reads up to {FORMAT}.",
                "Upgrade traingate.",
            )
        try:
            verdict = build(Verdict, document, strict=False)
        except ShapeError as error:
            raise UsageError(f"The report is damaged: {error}", _REMEDY) from error
        if (document.get("verdict"), document.get("partial")) != (verdict.decision, verdict.partial):
            raise UsageError("The report's verdict does not follow from its checks.", _REMEDY)
        return verdict
