"""What a processing job did."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from traingate.causes.diagnosis import Diagnosis, closing_lines
from traingate.jobs.names import arn
from traingate.jobs.preferences import local_selection
from traingate.jobs.validation import echoed
from traingate.runner.results import HostResult, Status, account_of
from traingate.text import without_commands


def describe_running(
    request: Mapping[str, Any], started: datetime, *, stopping: bool = False
) -> dict[str, Any]:
    fields = echoed(request, "DescribeProcessingJob")
    cluster = fields["ProcessingResources"]["ClusterConfig"]
    cluster |= local_selection(cluster)
    return {
        **fields,
        "ProcessingJobArn": arn("processing-job", request["ProcessingJobName"]),
        "ProcessingJobStatus": "Stopping" if stopping else "InProgress",
        "CreationTime": started,
        "ProcessingStartTime": started,
        "LastModifiedTime": started,
    }


@dataclass(frozen=True, kw_only=True, repr=False)
class ProcessingResult:
    """How a processing job ended, and what it stored. `ProcessingJob.wait` returns one."""

    name: str
    """The job's ProcessingJobName."""
    request: Mapping[str, Any]
    """The CreateProcessingJob request that was run."""
    status: Status
    """The job's final ProcessingJobStatus."""
    failure_reason: str | None
    """The job's FailureReason, or None if it has none."""
    exit_message: str | None
    """The first 1 KB of what the hosts wrote to /opt/ml/output/message."""
    started: datetime
    """When the job began."""
    ended: datetime
    """When the job ended."""
    hosts: tuple[HostResult, ...]
    """How each host ended."""
    outputs: Mapping[str, str]
    """The location of each output that got a file, by its name."""
    files: frozenset[str]
    """The URI of each file that this job stored. Any other file in the outputs' locations was there before."""
    warnings: tuple[str, ...]
    """Messages about what looks wrong, which a job that succeeded can have too."""
    diagnosis: Diagnosis | None = None
    """The known cause that fits a failure."""

    @property
    def succeeded(self) -> bool:
        """Whether the status is `Completed`."""
        return self.status == "Completed"

    def explain(self) -> str:
        """Say how the job ended, with the exit code and last log lines of each host to blame."""
        lines = [
            f"Processing job {self.name}: {self.status}",
            *([f"Reason: {self.failure_reason}"] if self.failure_reason else []),
            *([f"Exit message: {self.exit_message.strip()}"] if self.exit_message else []),
            *account_of(self.hosts),
            *closing_lines(self.warnings, self.diagnosis),
        ]
        return without_commands("\n".join(lines))

    def describe(self) -> dict[str, Any]:
        """Return the result in the shape of DescribeProcessingJob."""
        return {
            **describe_running(self.request, self.started),
            "ProcessingJobStatus": self.status,
            **({"FailureReason": self.failure_reason} if self.failure_reason else {}),
            **({"ExitMessage": self.exit_message} if self.exit_message else {}),
            "ProcessingEndTime": self.ended,
            "LastModifiedTime": self.ended,
        }

    def __repr__(self) -> str:
        return f"<ProcessingResult {self.name} {self.status}>"
