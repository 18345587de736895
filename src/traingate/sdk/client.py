"""The local client as a session of either SDK release uses it."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from docker.utils import parse_bytes

from traingate.jobs import JobOptions
from traingate.jobs.client import LocalClient
from traingate.jobs.client.local import StartJob
from traingate.jobs.client.records import JOBS
from traingate.jobs.names import Request
from traingate.jobs.training.job import start_job
from traingate.jobs.training.request import channel_request
from traingate.runner.storage import join
from traingate.sdk.common import role_arn, with_printed_logs
from traingate.sdk.repacking import with_local_code

_SHOW_LOGS: ContextVar[bool] = ContextVar("show_logs", default=True)


@contextmanager
def showing_logs(logs: object) -> Iterator[None]:
    """Obey an SDK's `logs` argument for the jobs that start in this block."""
    token = _SHOW_LOGS.set(logs not in (False, "None"))
    try:
        yield
    finally:
        _SHOW_LOGS.reset(token)


class SessionClient(LocalClient):
    """The session's `job_options`, `default_output_path`, `s3_client` and `config` are read at each start."""

    def __init__(self, session: Any, start_training: StartJob = start_job) -> None:
        super().__init__(start_training=start_training)
        self.sagemaker_session = session

    def _request(self, fields: Request) -> Request:
        request = super()._request(fields)
        for role in ("RoleArn", "ExecutionRoleArn"):
            if isinstance(request.get(role), str):
                request[role] = role_arn(request[role])
        for channel in request.get("InputDataConfig", ()):
            if source := channel.get("DataSource", {}).get("FileDataSource"):
                channel.update(channel_request(channel["ChannelName"], source["FileUri"]))
        if "PrimaryContainer" in request:
            request["PrimaryContainer"] = with_local_code(
                request["PrimaryContainer"], self.sagemaker_session.s3_client
            )
        for section, name in (
            ("OutputDataConfig", "TrainingJobName"),
            ("TransformOutput", "TransformJobName"),
        ):
            if (
                section in request
                and name in request
                and self._is_default(request[section].get("S3OutputPath"))
            ):
                request[section]["S3OutputPath"] = self.folder_of(request[name])
        return request

    def folder_of(self, job_name: str) -> str:
        """Where a job's results go if it names no place."""
        return join(self.sagemaker_session.default_output_path, job_name)

    def _is_default(self, output: str | None) -> bool:
        """An attached estimator carries its job's folder, which the next job must not write over."""
        if output in (None, self.sagemaker_session.default_output_path):
            return True
        name = str(output).rpartition("/")[2]
        return output == self.folder_of(name) and any(name in jobs for jobs in JOBS.values())

    def _options(self) -> JobOptions:
        session = self.sagemaker_session
        options: JobOptions = session.job_options
        shm_size = (session.config or {}).get("local", {}).get("container_config", {}).get("shm_size")
        options = dataclasses.replace(
            options,
            s3_client=options.s3_client or session.s3_client,
            shm_bytes=options.shm_bytes or (int(parse_bytes(str(shm_size))) if shm_size else None),
        )
        return with_printed_logs(options) if _SHOW_LOGS.get() else options
