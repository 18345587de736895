"""SDK v2's local client, with its training calls sent to our runner."""

import copy
import dataclasses
from contextvars import ContextVar
from typing import Any

from botocore.exceptions import ClientError
from docker.utils import parse_bytes
from sagemaker.local.local_session import LocalSagemakerClient
from sagemaker.utils import get_config_value

from traingate.jobs import JobOptions, TrainingJob
from traingate.jobs.names import Request, arn
from traingate.jobs.training.request import channel_request
from traingate.runner.storage import join
from traingate.sdk.common import role_arn, with_printed_logs

SHOW_LOGS: ContextVar[bool] = ContextVar("show_logs", default=True)
_IN_PIPELINE: ContextVar[bool] = ContextVar("in_pipeline", default=False)


class TrainingClient(LocalSagemakerClient):  # type: ignore[misc]
    def __init__(self, session: Any) -> None:
        super().__init__(session)
        self._jobs: dict[str, TrainingJob] = {}

    def create_training_job(self, **fields: Any) -> dict[str, str]:
        job = self.sagemaker_session._start_job(self._service_request(fields), self._options())
        self._jobs[job.name] = job
        if _IN_PIPELINE.get():
            self.sagemaker_session.wait_for_job(job.name)
        return {"TrainingJobArn": arn("training-job", job.name)}

    def describe_training_job(self, TrainingJobName: str) -> dict[str, Any]:
        return self.job(TrainingJobName).describe()

    def stop_training_job(self, TrainingJobName: str) -> None:
        self.job(TrainingJobName).stop()

    def start_pipeline_execution(self, *arguments: Any, **fields: Any) -> Any:
        """A local pipeline takes each step for finished once its create call returns."""
        token = _IN_PIPELINE.set(True)
        try:
            return super().start_pipeline_execution(*arguments, **fields)
        finally:
            _IN_PIPELINE.reset(token)

    def job(self, name: str) -> TrainingJob:
        if name not in self._jobs:
            error = {"Code": "ValidationException", "Message": f"This session has no training job {name}."}
            raise ClientError({"Error": error}, "DescribeTrainingJob")
        return self._jobs[name]

    def _service_request(self, fields: Request) -> Request:
        """Undo what the SDK writes only for local mode."""
        request = copy.deepcopy(fields)
        if "RoleArn" in request:
            request["RoleArn"] = role_arn(request["RoleArn"])
        for channel in request.get("InputDataConfig", ()):
            if source := channel.get("DataSource", {}).get("FileDataSource"):
                channel.update(channel_request(channel["ChannelName"], source["FileUri"]))
        output = request.get("OutputDataConfig", {})
        if output.get("S3OutputPath") == self.sagemaker_session.default_output_path:
            output["S3OutputPath"] = join(output["S3OutputPath"], request["TrainingJobName"])
        return request

    def _options(self) -> JobOptions:
        session = self.sagemaker_session
        options: JobOptions = session.job_options
        shm_size = get_config_value("local.container_config.shm_size", session.config)
        options = dataclasses.replace(
            options,
            s3_client=options.s3_client or session.s3_client,
            shm_bytes=options.shm_bytes or (int(parse_bytes(str(shm_size))) if shm_size else None),
        )
        return with_printed_logs(options) if SHOW_LOGS.get() else options
