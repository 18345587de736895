"""What a team asks of its image. Each class is a table of traingate.toml, and each field a key."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal

from traingate.files import digest_of

TEAM_GROUP = "tests"
VULNERABILITY_CHECK = "image.vulnerabilities"
ImageKind = Literal["script-mode", "baked-program", "algorithm"]
Severity = Literal["error", "warning", "off"]
FailOn = Literal["critical", "high", "medium", "low", "any"]
_TIME_LIMITS = ("probe_seconds", "tests_seconds")


@dataclass(frozen=True, kw_only=True)
class ImageRules:
    kind: ImageKind | None = None
    """Worked out from the image unless it is given."""
    gpu: bool | None = None
    max_size_mb: float | None = None


@dataclass(frozen=True, kw_only=True)
class Channel:
    path: str
    mode: Literal["File", "FastFile", "Pipe"] = "File"
    content_type: str | None = None
    sharded: bool = False


@dataclass(frozen=True, kw_only=True)
class JobRules:
    script: str | None = None
    source_dir: str | None = None
    inputs: dict[str, str | Channel] | None = None
    """MNIST as the channel `training` unless it is given."""
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    encoding: Literal["json", "str"] | None = None
    environment: dict[str, str] = field(default_factory=dict)
    hosts: int = 1
    distribution: Literal["parameter-server", "mirrored", "torchrun", "mpi"] | None = None
    network: bool = False
    max_seconds: int | None = None
    spot: bool = False
    checkpoints: bool = False
    resume_pattern: str | None = None
    """What the job logs when it continues from a checkpoint."""

    @property
    def is_described(self) -> bool:
        """The team has said what the job needs, so its failure is the image's."""
        return bool(self.script or self.inputs is not None or self.hyperparameters)

    @property
    def is_interruptible(self) -> bool:
        return self.spot or self.checkpoints


@dataclass(frozen=True, kw_only=True)
class MetricRules:
    regex: str
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True, kw_only=True)
class ModelRules:
    files: tuple[str, ...] = ()
    """Shell patterns, each of which must match a file that is not empty."""
    load: str | tuple[str, ...] | None = None
    """A shell command, or a program and its arguments, that exits 0 if the model in /opt/ml/model loads."""


@dataclass(frozen=True, kw_only=True)
class ServeRules:
    image: str | None = None
    """The image under test unless it is given."""
    request: str | None = None
    """A file, whose bytes are sent as they are."""
    content_type: str | None = None
    accept: str | None = None
    expect: str | None = None
    """A regex to search for in the answer."""
    environment: dict[str, str] = field(default_factory=dict)
    start_seconds: int | None = None

    @property
    def is_described(self) -> bool:
        """The team has said that the artifact is served, and how, so a failure is the release's."""
        return self != ServeRules()


@dataclass(frozen=True, kw_only=True)
class VulnerabilityRules:
    report: str | None = None
    """A scanner's JSON. It need not exist until the gate runs, and neither need the other files."""
    sbom: str | None = None
    baseline_report: str | None = None
    """The last release's scan, in place of the one that is stored beside the baseline."""
    fail_on: FailOn = "high"
    """The lowest rating that fails. "any" takes in what has no rating."""
    max_age_days: float = 7
    """Of the scan, and of the scanner's database."""

    @property
    def lowered(self) -> dict[str, str]:
        settings = {"fail_on": self.fail_on} if self.fail_on == "critical" else {}
        is_longer = self.max_age_days > VulnerabilityRules.max_age_days
        return {**settings, **({"max_age_days": f"{self.max_age_days:g}"} if is_longer else {})}


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    mnist_accuracy: float = 0.9
    quantization_loss: float = 0.01
    baseline_accuracy_drop: float = 0.02
    baseline_time_ratio: float = 1.5
    baseline_time_allowance_seconds: float = 5
    baseline_size_ratio: float = 1.25
    probe_seconds: int = 600
    tests_seconds: int = 3600


@dataclass(frozen=True, kw_only=True)
class Waiver:
    """An entry of the policy that excuses a check, or some of its findings, until a given day."""

    check: str
    """The id of a check, or the name of a group."""
    reason: str
    """Why the team accepts the problem."""
    owner: str
    """Who answers for the waiver."""
    expires: date
    """The last day, in UTC, on which the waiver applies."""
    finding: str | None = None
    """A finding's key, or a shell pattern of keys. Without it, the waiver covers the whole check."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    format: int = 1
    required: tuple[str, ...] = ()
    goldens: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    image: ImageRules = field(default_factory=ImageRules)
    job: JobRules = field(default_factory=JobRules)
    metrics: dict[str, MetricRules] = field(default_factory=dict)
    model: ModelRules = field(default_factory=ModelRules)
    serve: ServeRules = field(default_factory=ServeRules)
    vulnerabilities: VulnerabilityRules | None = None
    thresholds: Thresholds = field(default_factory=Thresholds)
    severity: dict[str, Severity] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Policy(Rules):
    """The rules, and the file that they came from."""

    path: Path | None = None
    digest: str = digest_of(b"")

    def locate(self, written: str) -> Path:
        """Paths in a policy start from its own folder."""
        folder = self.path.parent if self.path else Path()
        return (folder / os.path.expanduser(written.removeprefix("file://"))).absolute()

    def lowered(self, check_ids: Iterable[str]) -> dict[str, str]:
        """Return what this policy asks less of than no policy does, each with its setting."""
        settings = {name: str(self.severity_of(name)) for name in check_ids}
        lowered = {name: severity for name, severity in settings.items() if severity in ("off", "warning")}
        for name, value in vars(self.thresholds).items():
            usual = getattr(Thresholds, name)
            if name not in _TIME_LIMITS and (value < usual if name == "mnist_accuracy" else value > usual):
                lowered[f"thresholds.{name}"] = f"{value:g}"
        for name, setting in self.vulnerabilities.lowered.items() if self.vulnerabilities else ():
            lowered[f"vulnerabilities.{name}"] = setting
        return lowered | ({"image.gpu": "false"} if self.image.gpu is False else {})

    def requires_with_its_group(self, check_id: str) -> bool:
        """Requiring the group `image` asks for no scan: only [vulnerabilities] or the check's own id does."""
        is_asked_for = check_id != VULNERABILITY_CHECK or self.vulnerabilities is not None
        return is_asked_for and any(covers(name, check_id) for name in self.required)

    def severity_of(self, check_id: str) -> Severity | None:
        """A check's own entry beats its group's."""
        names = [name for name in self.severity if covers(name, check_id)]
        return self.severity[max(names, key=len)] if names else None


def covers(name: str, check_id: str) -> bool:
    """Whether `name` is this check's id or its group. A file stands for its tests, a test for its cases."""
    return check_id == name or check_id.startswith((f"{name}.", f"{name}::", f"{name}["))
