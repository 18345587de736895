"""A job that is still running, in the shape of DescribeTrainingJob."""

import copy
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from traingate.jobs.plan import job_arn
from traingate.jobs.storage import output_uri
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
