"""Drop-ins for SDK v2's LocalSession and LocalPipelineSession."""

import copy
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import sagemaker.utils
from botocore.exceptions import NoCredentialsError
from sagemaker import local
from sagemaker.exceptions import UnexpectedStatusException
from sagemaker.workflow.pipeline_context import PipelineSession

from traingate import jobs
from traingate.daemon.shutdown import catch_termination
from traingate.errors import UsageError
from traingate.jobs import JobOptions
from traingate.jobs.client.local import StartJob
from traingate.jobs.hosting.diagnosis import StartError
from traingate.jobs.hosting.endpoint import Endpoint
from traingate.jobs.names import LOCAL_ROLE, to_uri
from traingate.jobs.validation import service_shapes
from traingate.sdk.common import print_warnings, role_arn
from traingate.sdk.credentials import offline_boto_session
from traingate.sdk.v2.estimators import adapt_estimators
from traingate.sdk.v2.models import adapt_models
from traingate.sdk.v2.pipelines import PipelineClient, adapt_pipelines
from traingate.sdk.v2.processors import adapt_processors
from traingate.sdk.v2.refusals import add_refusals

_ROLE_FIELDS = {
    "TrainingJob": "RoleArn",
    "ProcessingJob": "RoleArn",
    "Pipeline": "RoleArn",
    "Model": "ExecutionRoleArn",
}


class FailedError(UnexpectedStatusException, RuntimeError):  # type: ignore[misc]
    """The SDK raises the first of these for the service, and the second in stock local mode."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.allowed_statuses, self.actual_status)


class LocalSession(local.LocalSession):  # type: ignore[misc]
    """Runs jobs, endpoints and pipelines as the service does, with no credentials, region, role or network.

    It takes the stock session's arguments.
    `output_dir` is where jobs that name no place put their results, each in a folder of its own.
    `start_job` replaces the local runner of training jobs.
    """

    def __init__(
        self,
        boto_session: Any = None,
        *arguments: Any,
        job_options: JobOptions | None = None,
        output_dir: str | Path = "traingate-output",
        start_job: StartJob = jobs.start_job,
        **named: Any,
    ) -> None:
        self.job_options = job_options or JobOptions()
        self.default_output_path = to_uri(output_dir)
        _adapt_sdk()
        super().__init__(boto_session or offline_boto_session(), *arguments, **named)
        self.sagemaker_client = self.sagemaker_runtime_client = client = PipelineClient(self, start_job)
        self.sagemaker_featurestore_runtime_client = self.sagemaker_metrics_client = client
        self.sagemaker_config: dict[str, Any] = _with_local_defaults(self.sagemaker_config)
        catch_termination()  # Jobs may later be started from threads, which cannot.
        service_shapes()

    def job(self, job_name: str) -> Any:
        """Return the runner's handle on a job of any kind: its result, its log, and a way to stop it."""
        return self.sagemaker_client.job(job_name)

    def endpoint(self, endpoint_name: str) -> Endpoint:
        """Return the runner's handle on an endpoint, which has the server's log."""
        return self.sagemaker_client.endpoint(endpoint_name)

    def expand_role(self, role: str) -> str:
        return role_arn(role)

    def get_caller_identity_arn(self) -> str:
        return LOCAL_ROLE

    def default_bucket(self) -> Any:
        try:
            return super().default_bucket()
        except NoCredentialsError:
            raise UsageError(
                "This needs the session's default S3 bucket, and there are no AWS credentials.",
                "Give a local path in place of the bucket, or sign in to AWS.",
            ) from None

    def wait_for_job(self, job: str, poll: float = 5) -> Any:
        return self._wait("Training", job)

    def wait_for_processing_job(self, job: str, poll: float = 5) -> Any:
        return self._wait("Processing", job)

    def wait_for_transform_job(self, job: str, poll: float = 5) -> Any:
        return self._wait("Transform", job)

    def wait_for_endpoint(self, endpoint: str, poll: float = 30, live_logging: bool = False) -> Any:
        try:
            self.sagemaker_client.wait_for_endpoint(endpoint)
        except StartError as error:
            raise FailedError(f"Endpoint {endpoint}: Failed\n{error}", ["InService"], "Failed") from error
        return self.sagemaker_client.describe_endpoint(endpoint)

    def logs_for_job(self, job_name: str, wait: bool = False, *arguments: Any, **named: Any) -> None:
        """A log is printed as it is written, so all that is left to do is wait."""
        if wait:
            self.wait_for_job(job_name)

    def logs_for_processing_job(self, job_name: str, wait: bool = False, poll: float = 10) -> None:
        if wait:
            self.wait_for_processing_job(job_name)

    def logs_for_transform_job(self, job_name: str, wait: bool = False, poll: float = 10) -> None:
        if wait:
            self.wait_for_transform_job(job_name)

    def _wait(self, kind: str, name: str) -> Any:
        result = self.sagemaker_client.wait_for_job(kind, name)
        if result.status == "Failed":
            raise FailedError(result.explain(), ["Completed", "Stopped"], result.status)
        print_warnings(result)
        return getattr(self.sagemaker_client, f"describe_{kind.lower()}_job")(name)


class LocalPipelineSession(LocalSession, PipelineSession):  # type: ignore[misc]
    """On this session `fit`, `run`, `transform` and `create` start nothing, and return a step's `step_args`."""


@functools.cache
def _adapt_sdk() -> None:
    sagemaker.utils.validate_sagemaker_config = _once_for_each_config(
        sagemaker.utils.validate_sagemaker_config
    )
    for adapt in (adapt_estimators, adapt_processors, adapt_models, adapt_pipelines, add_refusals):
        adapt()


def _once_for_each_config(validate: Callable[[Any], None]) -> Callable[[Any], None]:
    """The SDK validates its whole config at every look-up, which takes longer in all than an empty job."""
    valid: set[str] = set()

    def validate_once(sagemaker_config: Any = None) -> None:
        if repr(sagemaker_config) not in valid:
            validate(sagemaker_config)
            valid.add(repr(sagemaker_config))

    return validate_once


def _with_local_defaults(config: Mapping[str, Any] | None) -> dict[str, Any]:
    """No telemetry, and a role for whatever is given none."""
    changed = {"SchemaVersion": "1.0", **copy.deepcopy(config or {})}
    settings = changed.setdefault("SageMaker", {})
    settings.setdefault("PythonSDK", {}).setdefault("Modules", {})["TelemetryOptOut"] = True
    for section, field in _ROLE_FIELDS.items():
        settings.setdefault(section, {}).setdefault(field, LOCAL_ROLE)
    return changed
