"""A job in the shape of DescribeTrainingJob."""

import copy
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from traingate.jobs.outputs import output_uri
from traingate.jobs.plan import job_arn
from traingate.jobs.result import JobResult
from traingate.jobs.validation import service_shapes


def describe_running(
    request: Mapping[str, Any], started: datetime, *, stopping: bool = False
) -> dict[str, Any]:
    echoed = service_shapes()["DescribeTrainingJobResponse"]["members"]
    return {
        **{field: copy.deepcopy(value) for field, value in request.items() if field in echoed},
        "TrainingJobArn": job_arn(request["TrainingJobName"]),
        "TrainingJobStatus": "Stopping" if stopping else "InProgress",
        "SecondaryStatus": "Stopping" if stopping else "Training",
        "ModelArtifacts": {"S3ModelArtifacts": output_uri(request, "model")},
        "CreationTime": started,
        "TrainingStartTime": started,
        "LastModifiedTime": started,
    }


def describe_result(result: JobResult) -> dict[str, Any]:
    statuses = ["Training", *["Interrupted", "Training"] * len(result.interrupted_attempts)]
    return {
        **describe_running(result.request, result.started),
        "TrainingJobStatus": result.status,
        "SecondaryStatus": result.secondary_status,
        **({"FailureReason": result.failure_reason} if result.failure_reason else {}),
        "ModelArtifacts": {"S3ModelArtifacts": result.model_uri},
        "TrainingEndTime": result.ended,
        "LastModifiedTime": result.ended,
        "TrainingTimeInSeconds": max(1, round(result.seconds)),
        "SecondaryStatusTransitions": [
            *(
                {"Status": status, "StartTime": moment, "StatusMessage": status}
                for status, moment in zip(statuses, _transition_times(result), strict=False)
            ),
            {
                "Status": result.secondary_status,
                "StartTime": result.ended,
                "StatusMessage": result.secondary_status,
            },
        ],
        "FinalMetricDataList": [
            {"MetricName": name, "Value": points[-1].value, "Timestamp": points[-1].time}
            for name, points in result.metric_history.items()
            if points
        ],
    }


def _transition_times(result: JobResult) -> list[datetime]:
    """A restart follows its interruption at once."""
    return [result.started, *(moment for moment in result.interruption_times for _ in range(2))]
