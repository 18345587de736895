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
    """An image as the gate found it. A `Verdict` holds one for each image that took part."""

    reference: str
    """The name by which the image was given."""
    id: str
    """The id that the Docker daemon has for the image."""
    diff_ids: tuple[str, ...] = ()
    """The digest of each uncompressed layer, from the lowest up."""
    repo_digests: tuple[str, ...] = ()
    """The `NAME@DIGEST` references under which the daemon knows the image."""
    size: int = 0
    """The image's size in bytes, or 0 if it could not be measured."""
    kind: str = ""
    """`script-mode`, `baked-program` or `algorithm`; empty if it was never worked out."""
    frameworks: dict[str, str] = field(default_factory=dict)
    """The version of each framework that is installed in the image, by name."""
    gpu: bool = False
    """Whether the image shows signs of being built for a GPU."""
    platform: str = ""
    """The operating system and architecture, such as `linux/amd64`."""
    config_digest: str = ""
    """The digest of the image's configuration.

    Unlike `id`, it is the same on every daemon, and never covers another platform.
    """
    manifest_digest: str = ""
    """The digest of the image's manifest.

    It is empty on Docker's classic store, where an image has no manifest until it is pushed.
    """


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A try that a fault of the infrastructure cut short."""

    what: str
    started: datetime
    seconds: float
    problem: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that a check found. `CheckResult.findings` holds them."""

    key: str
    """The name by which a waiver covers it, which stays the same from build to build.

    It is the check's id if the check can find only one thing.
    """
    severity: Literal["error", "warning"]
    """An error fails the check unless it is waived. A warning does not."""
    problem: str
    """What is wrong."""
    remedy: str = ""
    """What to do about it."""
    waiver: Waiver | None = None
    """The waiver that covers this finding, if there is one."""
    aliases: tuple[str, ...] = ()
    """Other keys by which a waiver can name it."""
    new: bool | None = None
    """Whether the baseline image was free of this finding. None if the two were not compared."""


def described(findings: Sequence[Finding], limit: int = 20) -> str:
    """The gravest findings' problems, a line each."""
    gravest = [found for found in findings if found.severity == "error"] or findings
    lines = list(dict.fromkeys(found.problem for found in gravest))
    return "\n".join(lines[:limit] + ([f"There are {len(lines) - limit} more."] if lines[limit:] else []))


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """What came of one check. `Verdict.checks` holds them, and `verdict[check_id]` picks one."""

    id: str
    """The check's id, such as `image.vulnerabilities`."""
    outcome: Outcome
    """How the check ended. `failed` rejects the image, and `error` means that the check reached no answer."""
    problem: str = ""
    """What is wrong, or why the check was skipped. Empty if it passed."""
    remedy: str = ""
    """What to do about the problem."""
    title: str = ""
    """What the check requires, in one line."""
    note: str = ""
    """What the check has measured."""
    reproduce: str = ""
    """A shell command that runs this check alone."""
    required: bool = False
    """If true, the verdict cannot be `approved` while this check is skipped."""
    seconds: float = 0
    """How long the check took."""
    logs: str = ""
    """The part of a log or of a program's output that bears on the problem."""
    jobs: tuple[str, ...] = ()
    """The names of the jobs that the check judged, as in `Verdict.jobs`."""
    attempts: tuple[Attempt, ...] = ()
    """The earlier tries, each of which a fault of the infrastructure cut short."""
    waiver: Waiver | None = None
    """The waiver that made the outcome `waived`. Each finding has its own."""
    findings: tuple[Finding, ...] = ()
    """The separate things that the check found, each of which can be waived alone."""
    could_not_check: bool = False
    """Whether the check was skipped although it applies, because something that it needs is missing."""
    stopped_by: str = ""
    """The id of the check whose finding kept this one from being made."""

    @property
    def waivers(self) -> tuple[Waiver, ...]:
        """Every waiver that this outcome rests on: the check's own, and those of its findings."""
        named = [self.waiver, *(found.waiver for found in self.findings)]
        return tuple(dict.fromkeys(filter(None, named)))

    @property
    def group(self) -> str:
        """The part of the id before the first dot, such as `image`."""
        return self.id.partition(".")[0]

    @property
    def leaves_undecided(self) -> bool:
        """Whether the check ended in `error`, or was skipped although it is required."""
        return self.outcome == "error" or (self.outcome == "skipped" and self.required)


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    """A summary of one training job that the gate ran. `Verdict.jobs` holds them."""

    name: str
    """The gate's name for the job, by which `CheckResult.jobs` refers to it."""
    status: str
    """`Completed`, `Failed`, `Stopped` or `MaxRuntimeExceeded`.

    Some probe jobs are meant to fail or be stopped.
    """
    started: datetime
    """When the job began."""
    ended: datetime
    """When the job ended."""
    hosts: int = 1
    """How many hosts the job ran on."""
    baseline: bool = False
    """Whether the job ran in the baseline image."""
    failure_reason: str = ""
    """The job's FailureReason, or an empty string if it has none."""
    logs: str = ""
    """The end of each host's log, with the host's name before each line."""
    metrics: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    """Each metric's curve, as (seconds since the job started, value). Only finite values are kept."""

    @property
    def seconds(self) -> float:
        """The time from `started` to `ended`."""
        return (self.ended - self.started).total_seconds()


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One row of the table that puts the baseline beside the candidate. `Verdict.comparisons` holds them."""

    check: str
    """The id of the check that made the comparison."""
    what: str
    """The thing that was compared, such as a package."""
    baseline: str
    """The baseline image's value, as the report shows it."""
    candidate: str
    """The value of the image under test, as the report shows it."""
    worse: bool = False
    """Whether the check counts the difference against the image under test."""
    major_change: bool = False
    """Whether the row is a package whose major version changed."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Everything that one run of the gate found. `run_gate` returns one, and `from_json` reads one back."""

    image: ImageRecord
    """The image under test."""
    checks: tuple[CheckResult, ...]
    """The result of each check, with the team's own tests last."""
    started: datetime
    """When the run began."""
    ended: datetime
    """When the run ended."""
    policy_digest: str
    """`sha256:<hex>` of the policy file's bytes, or of no bytes if there is no policy."""
    policy_path: str | None = None
    """The policy file that was used, or None if there was none."""
    only: tuple[str, ...] = ()
    """The checks and groups that the run was narrowed to. It is empty for a full run."""
    jobs: tuple[JobRecord, ...] = ()
    """The training jobs that the gate ran, in the order in which they began."""
    baseline: ImageRecord | None = None
    """The earlier image that this one was compared with, if one was given."""
    comparisons: tuple[Comparison, ...] = ()
    """What the checks measured in both the baseline and the image under test."""
    unused_waivers: tuple[Waiver, ...] = ()
    """The policy's waivers that excused nothing. A partial run lists none."""
    expired_waivers: tuple[Waiver, ...] = ()
    """The policy's waivers that are past their last day."""
    traingate_version: str = __version__
    """The release of traingate that ran the checks."""
    proven: tuple[Claim, ...] = ()
    """What this run has shown that the image does."""
    unproven: dict[str, str] = field(default_factory=dict)
    """Each claim that is not in `proven`, with the one step that would show it."""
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
        """A failed check makes it `rejected`.

        Otherwise it is `approved`, unless a check leaves it undecided or none has passed or warned.
        """
        if self.with_outcome("failed"):
            return "rejected"
        if any(check.leaves_undecided for check in self.checks):
            return "undecided"
        return "approved" if self.with_outcome("passed", "warned") else "undecided"

    @property
    def partial(self) -> bool:
        """Whether `only` narrowed the run, in which case it is no approval to release."""
        return bool(self.only)

    @property
    def exit_status(self) -> ExitStatus:
        """The integer that `traingate check` exits with: 0 if approved, 1 if rejected and 3 if undecided."""
        statuses = {"approved": ExitStatus.GOOD, "rejected": ExitStatus.FAILED}
        return statuses.get(self.decision, ExitStatus.UNDECIDED)

    @property
    def seconds(self) -> float:
        """The time from `started` to `ended`."""
        return (self.ended - self.started).total_seconds()

    def with_outcome(self, *outcomes: Outcome) -> tuple[CheckResult, ...]:
        """Return the checks that ended in any of these outcomes."""
        return tuple(check for check in self.checks if check.outcome in outcomes)

    def __getitem__(self, check_id: str) -> CheckResult:
        return {check.id: check for check in self.checks}[check_id]

    def to_json(self) -> dict[str, Any]:
        """Return the content of report.json."""
        return {"format": FORMAT, "verdict": self.decision, "partial": self.partial, **plain(self)}

    @staticmethod
    def from_json(document: object) -> "Verdict":
        """Read the parsed content of a report.json. One that is damaged or too new raises UsageError."""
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
