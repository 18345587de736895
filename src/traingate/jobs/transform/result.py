"""What a transform job did."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from traingate.causes.diagnosis import Diagnosis
from traingate.jobs.names import arn
from traingate.jobs.validation import echoed
from traingate.runner.results import Status
from traingate.text import shortened, without_commands

_MAX_REASON = 1024
_FAILURES_SHOWN = 10
_LOG_LINES_SHOWN = 20


@dataclass(frozen=True)
class ObjectFailure:
    uri: str
    """The input object, which has no .out."""
    reason: str


@dataclass(frozen=True)
class ServerFault:
    """What is known of a server that did not start, or that failed a request."""

    host: str
    diagnosis: Diagnosis | None
    log_tail: str
    started: bool = True


def describe_running(request: Mapping[str, Any], started: datetime, status: str) -> dict[str, Any]:
    return {
        **echoed(request, "DescribeTransformJob"),
        "TransformJobArn": arn("transform-job", request["TransformJobName"]),
        "TransformJobStatus": status,
        "CreationTime": started,
        "TransformStartTime": started,
    }


@dataclass(frozen=True, kw_only=True, repr=False)
class TransformResult:
    """How a batch transform job ended, and what it wrote. `TransformJob.wait` returns one."""

    name: str
    """The job's TransformJobName."""
    request: Mapping[str, Any]
    """The CreateTransformJob request that was run."""
    status: Status
    """The job's final TransformJobStatus."""
    started: datetime
    """When the job began."""
    ended: datetime
    """When the job ended."""
    objects: int
    """How many input objects there were."""
    outputs: tuple[str, ...]
    """The URI of each .out that this job wrote, in the order of the inputs."""
    failures: tuple[ObjectFailure, ...] = ()
    """The input objects that failed, and so have no .out. `explain` gives the reasons."""
    faults: tuple[ServerFault, ...] = ()
    """The servers that did not start or that failed a request. `explain` gives their logs."""
    warnings: tuple[str, ...] = ()
    """Messages about what looks wrong, which a job that succeeded can have too."""

    @property
    def succeeded(self) -> bool:
        """Whether the status is `Completed`."""
        return self.status == "Completed"

    @property
    def seconds(self) -> float:
        """The time from `started` to `ended`."""
        return (self.ended - self.started).total_seconds()

    @property
    def failure_reason(self) -> str | None:
        """Why a server did not start, or else why the first object failed. None unless the job failed."""
        if self.status != "Failed":
            return None
        diagnoses = [(fault.started, fault.diagnosis.problem) for fault in self.faults if fault.diagnosis]
        if problem := next((problem for started, problem in diagnoses if not started), None):
            return shortened(f"AlgorithmError: {problem}", _MAX_REASON)
        first, others = self.failures[0], len(self.failures) - 1
        diagnosis = "".join(f" About the server: {problem}" for _, problem in diagnoses[:1])
        rest = f" {others:,} more of the objects failed." if others else ""
        return (
            shortened(f"ClientError: {first.uri}: {first.reason}{diagnosis}", _MAX_REASON - len(rest)) + rest
        )

    def explain(self) -> str:
        """Say how the job ended, with each failure and the last log lines of each server to blame."""
        lines = [
            f"Transform job {self.name}: {self.status}",
            f"Objects transformed: {len(self.outputs):,} of {self.objects:,}",
        ]
        lines += [f"Failed: {failure.uri}: {failure.reason}" for failure in self.failures[:_FAILURES_SHOWN]]
        if len(self.failures) > _FAILURES_SHOWN:
            lines.append(f"Failed: {len(self.failures) - _FAILURES_SHOWN:,} more")
        for fault in self.faults:
            log = [f"  {shortened(line, 500)}" for line in fault.log_tail.splitlines()[-_LOG_LINES_SHOWN:]]
            if found := fault.diagnosis:
                lines.append(f"{fault.host}: {found.problem} {found.remedy}".rstrip())
            lines += [f"The log of {fault.host} ends:", *log] if log else []
        lines += [f"Warning: {shortened(warning, 2000)}" for warning in self.warnings]
        return without_commands("\n".join(lines))

    def describe(self) -> dict[str, Any]:
        """Return the result in the shape of DescribeTransformJob."""
        return {
            **describe_running(self.request, self.started, self.status),
            **({"FailureReason": self.failure_reason} if self.failure_reason else {}),
            "TransformEndTime": self.ended,
        }

    def __repr__(self) -> str:
        reason = f": {self.failure_reason}" if self.failure_reason else ""
        return without_commands(f"<TransformResult {self.name} {self.status}{reason}>")
