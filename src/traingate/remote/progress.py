"""Tell the service's share of a job from the image's: waiting and downloading, then running."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from traingate.errors import InfrastructureError, UndecidedError
from traingate.jobs.names import Request
from traingate.jobs.service_model import service_shapes

Description = Mapping[str, Any]

_WAITING = ("Pending", "Starting", "LaunchingMLInstances")
# Only this message tells the image's download from training. AWS may reword it, so nothing rests on it alone.
_PULLING = "downloading the training image"
_FAILED_PULL = ("cannot pull", "cannotpull")


def limit_pending_time(request: Request, seconds: float) -> float:
    """Return how long the job may wait for instances: as long as its request says, or else `seconds`."""
    limits = request["StoppingCondition"]
    if own := limits.get("MaxPendingTimeInSeconds") or limits.get("MaxWaitTimeInSeconds"):
        return float(own)
    # The service heeds this only for accelerators, but it does so after we have been killed too.
    allowed = service_shapes()["MaxPendingTimeInSeconds"]
    limits["MaxPendingTimeInSeconds"] = min(max(round(seconds), allowed["min"]), allowed["max"])
    return seconds


class Progress:
    """What successive descriptions of one job have shown."""

    def __init__(self, max_pending_seconds: float) -> None:
        self._max_pending_seconds = max_pending_seconds
        self._waiting_since: float | None = None
        self._last_seen_pulling: datetime | None = None

    def note(self, description: Description) -> None:
        """Raise if the job has waited too long for its instances."""
        status = description["SecondaryStatus"]
        if status == "Training" and _is_pulling(description):
            self._last_seen_pulling = datetime.now(UTC)
        if status not in _WAITING or description["TrainingJobStatus"] != "InProgress":
            self._waiting_since = None
        elif self._waiting_since is None:
            self._waiting_since = time.monotonic()
        elif time.monotonic() - self._waiting_since > self._max_pending_seconds:
            raise UndecidedError(
                f"SageMaker gave the job {description['TrainingJobName']} no instances "
                f"within {self._max_pending_seconds:g} s.",
                "Retry later, choose another instance type, or raise --sagemaker-max-pending.",
            )

    def running_time(self, description: Description, first_log: datetime | None) -> tuple[datetime, datetime]:
        """When the containers started and ended. TrainingStartTime comes before the downloads."""
        stages = _training_stages(description)
        started = _first_of(description, "TrainingStartTime", "CreationTime")
        ended = _first_of(description, "TrainingEndTime", "LastModifiedTime", "CreationTime")
        if stages:
            started, ended = max(started, stages[0]["StartTime"]), stages[-1].get("EndTime", ended)
        if self._last_seen_pulling:  # The message can outlast the download, but no log comes before its end.
            started = max(started, min(self._last_seen_pulling, first_log or ended, ended))
        return started.astimezone(UTC), ended.astimezone(UTC)


def require_fair_trial(description: Description, *, has_logged: bool, asked_to_stop: bool) -> None:
    """Raise if the job ended for a reason that says nothing about the image."""
    name, reason = description["TrainingJobName"], description.get("FailureReason", "")
    status, secondary = description["TrainingJobStatus"], description["SecondaryStatus"]
    if reason.startswith(("CapacityError", "InternalServerError")):
        raise InfrastructureError(
            f"SageMaker could not run {name}: {reason}", "Retry later, or with another instance type."
        )
    has_run = has_logged or reason.startswith("AlgorithmError") or _got_past_downloads(description)
    if status == "Failed" and not has_run:
        raise UndecidedError(
            f"The job {name} failed before its containers started: {reason}",
            "Check that the role may pull from the staging repository, and read and write the S3 locations.",
        )
    if status == "Stopped" and not has_run and not asked_to_stop:
        raise UndecidedError(
            f"The job {name} ended as {secondary} before its containers started.",
            "Raise its time limit, which has to cover the download of the image and the data too.",
        )
    if secondary == "MaxWaitTimeExceeded":
        raise UndecidedError(
            f"The job {name} used up its time while spot instances came and went.",
            "Raise MaxWaitTimeInSeconds, or run it on demand.",
        )


def _got_past_downloads(description: Description) -> bool:
    reason = description.get("FailureReason", "").lower()
    failed_pull = any(words in reason for words in _FAILED_PULL)
    return bool(_training_stages(description)) and not _is_pulling(description) and not failed_pull


def _training_stages(description: Description) -> list[Description]:
    stages = description.get("SecondaryStatusTransitions", ())
    return [stage for stage in stages if stage["Status"] == "Training"]


def _is_pulling(description: Description) -> bool:
    return any(
        _PULLING in each.get("StatusMessage", "").lower() for each in _training_stages(description)[-1:]
    )


def _first_of(description: Description, *names: str) -> datetime:
    moment: datetime = next(description[name] for name in names if name in description)
    return moment
