"""What the LocalSession of either SDK release does."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from botocore.exceptions import NoCredentialsError

from traingate.daemon.shutdown import catch_termination
from traingate.errors import UsageError
from traingate.jobs import JobOptions
from traingate.jobs.hosting.endpoint import Endpoint
from traingate.jobs.hosting.start_error import StartError
from traingate.jobs.names import LOCAL_ROLE, to_uri
from traingate.sdk.client import SessionClient
from traingate.sdk.common import print_warnings, role_arn

_ROLE_FIELDS = {
    "TrainingJob": "RoleArn",
    "ProcessingJob": "RoleArn",
    "Pipeline": "RoleArn",
    "Model": "ExecutionRoleArn",
}


class Failure(RuntimeError):
    """Stock local mode raises RuntimeError. Each adapter joins this to its SDK's UnexpectedStatusException."""

    allowed_statuses: list[str]
    actual_status: str

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.allowed_statuses, self.actual_status)


class SessionBase:
    """It comes before the stock session among a class's bases."""

    _failure: ClassVar[Callable[[str, list[str], str], Exception]]

    def _take_over(
        self, client: SessionClient, job_options: JobOptions | None, output_dir: str | Path
    ) -> None:
        self.job_options = job_options or JobOptions()
        self.default_output_path = to_uri(output_dir)
        self.sagemaker_client = self.sagemaker_runtime_client = client
        self.sagemaker_featurestore_runtime_client = self.sagemaker_metrics_client = client
        self.sagemaker_config: dict[str, Any] = with_local_defaults(self.sagemaker_config)
        catch_termination()  # Jobs may later be started from threads, which cannot.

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
            return super().default_bucket()  # type: ignore[misc]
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
            raise type(self)._failure(
                f"Endpoint {endpoint}: Failed\n{error}", ["InService"], "Failed"
            ) from error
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
            raise type(self)._failure(result.explain(), ["Completed", "Stopped"], result.status)
        print_warnings(result)
        return getattr(self.sagemaker_client, f"describe_{kind.lower()}_job")(name)


def with_local_defaults(config: Mapping[str, Any] | None) -> dict[str, Any]:
    """No telemetry, and a role for whatever is given none."""
    changed = {"SchemaVersion": "1.0", **copy.deepcopy(config or {})}
    settings = changed.setdefault("SageMaker", {})
    settings.setdefault("PythonSDK", {}).setdefault("Modules", {})["TelemetryOptOut"] = True
    for section, field in _ROLE_FIELDS.items():
        settings.setdefault(section, {}).setdefault(field, LOCAL_ROLE)
    return changed
