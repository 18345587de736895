"""What a training job and each of its hosts did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from traingate.causes.diagnosis import Diagnosis, closing_lines
from traingate.jobs.training.describe import describe_running
from traingate.runner.results import HostResult, MetricPoint, Status, account_of
from traingate.text import without_commands

__all__ = ["ArchiveName", "Clash", "HostResult", "JobResult", "MetricPoint", "Status"]

ArchiveName = Literal["model", "output"]


@dataclass(frozen=True)
class Clash:
    """Hosts wrote different content to one path, and the archive holds the first host's.

    `JobResult.clashes` lists them.
    """

    archive: ArchiveName
    """Whether the path is in model.tar.gz or in output.tar.gz."""
    path: str
    """The path inside that archive."""
    hosts: tuple[str, ...]
    """The names of the hosts that wrote it."""


@dataclass(frozen=True, kw_only=True, repr=False)
class JobResult:
    """How a training job ended, and what it left. `run_job` and `TrainingJob.wait` return one."""

    name: str
    """The job's TrainingJobName."""
    request: Mapping[str, Any]
    """The CreateTrainingJob request, with its defaults filled in."""
    image_id: str
    """The id of the image that the job ran in."""
    status: Status
    """The job's final TrainingJobStatus."""
    secondary_status: str
    """`Completed`, `Failed`, `Stopped` or `MaxRuntimeExceeded`."""
    failure_reason: str | None = None
    """The job's FailureReason, or None if it has none."""
    diagnosis: Diagnosis | None = None
    """The known cause that fits a failure. Its text is among the `warnings` too."""
    started: datetime
    """When the job began."""
    ended: datetime
    """When the job ended."""
    command: tuple[str, ...] = ()
    """The exact argument list that each container was started with."""
    hosts: tuple[HostResult, ...] = ()
    """How each host ended. After an interruption, these are the hosts of the last attempt."""
    interrupted_attempts: tuple[tuple[HostResult, ...], ...] = ()
    """The hosts of each earlier attempt that an interruption ended."""
    interruption_times: tuple[datetime, ...] = ()
    """When each of the interruptions happened."""
    model_uri: str
    """Where the model goes, whether or not the job saved one."""
    model_path: Path | None = None
    """The local model.tar.gz (a folder with CompressionType NONE); None if there is none."""
    output_path: Path | None = None
    """The local output.tar.gz (a folder with CompressionType NONE); None if there is none."""
    metric_history: Mapping[str, tuple[MetricPoint, ...]] = field(default_factory=dict)
    """The values of every defined metric, in time order; empty for one that never appeared.

    Long histories are thinned.
    """
    non_numeric_metrics: Mapping[str, str] = field(default_factory=dict)
    """Each metric whose last capture was not a finite number, with that capture."""
    abandoned_metrics: tuple[str, ...] = ()
    """The metrics whose regex took too long, so that the rest of the log was not searched for them."""
    channels_read: Mapping[str, bool] = field(default_factory=dict)
    """With `watch_channels`, whether any host opened a file of each channel. One that is absent is unknown."""
    lone_parts: Mapping[str, str] = field(default_factory=dict)
    """Each watched channel of which only one of three or more numbered files was opened, with that file."""
    clashes: tuple[Clash, ...] = ()
    """The paths to which several hosts wrote different content."""
    warnings: tuple[str, ...] = ()
    """Messages about what looks wrong, which a job that succeeded can have too."""
    unknown: frozenset[str] = frozenset()
    """For a job that ran on SageMaker, the fields of the job or its hosts that the service does not report."""

    @property
    def succeeded(self) -> bool:
        """Whether the status is `Completed`."""
        return self.status == "Completed"

    @property
    def timed_out(self) -> bool:
        """Whether the job was ended for running past MaxRuntimeInSeconds."""
        return self.secondary_status == "MaxRuntimeExceeded"

    @property
    def culprit(self) -> HostResult | None:
        """The first of `hosts` that failed by itself, or None if none did."""
        return next((host for host in self.hosts if host.to_blame), None)

    @property
    def seconds(self) -> float:
        """The time from `started` to `ended`."""
        return (self.ended - self.started).total_seconds()

    @property
    def metrics(self) -> dict[str, float]:
        """The final value of each metric that appeared."""
        return {name: points[-1].value for name, points in self.metric_history.items() if points}

    @property
    def log_tail(self) -> str:
        """The end of each host's log, with the host's name before each line."""
        return "\n".join(
            f"{host.name} | {line}" for host in self.hosts for line in host.log_tail.splitlines()
        )

    def explain(self) -> str:
        """Say how the job ended, with the exit code and last log lines of each host to blame."""
        lines = [f"Training job {self.name}: {self.secondary_status}"]
        if self.failure_reason:
            lines.append(f"Reason: {self.failure_reason}")
        lines += account_of(self.hosts)
        lines += self._more_lines()
        lines += closing_lines(self.warnings, self.diagnosis)
        return without_commands("\n".join(lines))

    def _more_lines(self) -> list[str]:
        return []

    def describe(self) -> dict[str, Any]:
        """Return the result in the shape of DescribeTrainingJob."""
        statuses = ["Training", *["Interrupted", "Training"] * len(self.interrupted_attempts)]
        # A restart follows its interruption at once.
        moments = [self.started, *(moment for moment in self.interruption_times for _ in range(2))]
        return {
            **describe_running(self.request, self.started),
            "TrainingJobStatus": self.status,
            "SecondaryStatus": self.secondary_status,
            **({"FailureReason": self.failure_reason} if self.failure_reason else {}),
            "ModelArtifacts": {"S3ModelArtifacts": self.model_uri},
            "TrainingEndTime": self.ended,
            "LastModifiedTime": self.ended,
            "TrainingTimeInSeconds": max(1, round(self.seconds)),
            "SecondaryStatusTransitions": [
                *(
                    {"Status": status, "StartTime": moment, "StatusMessage": status}
                    for status, moment in zip(statuses, moments, strict=False)
                ),
                {
                    "Status": self.secondary_status,
                    "StartTime": self.ended,
                    "StatusMessage": self.secondary_status,
                },
            ],
            "FinalMetricDataList": [
                {"MetricName": name, "Value": points[-1].value, "Timestamp": points[-1].time}
                for name, points in self.metric_history.items()
                if points
            ],
        }

    def __repr__(self) -> str:
        reason = f": {self.failure_reason}" if self.failure_reason else ""
        return without_commands(f"<JobResult {self.name} {self.secondary_status}{reason}>")
