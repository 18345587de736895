"""A drop-in for SDK v2's LocalSession."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sagemaker import local
from sagemaker.exceptions import UnexpectedStatusException

from traingate import jobs
from traingate.daemon.shutdown import catch_termination
from traingate.jobs import JobOptions, TrainingJob
from traingate.jobs.names import to_uri
from traingate.jobs.validation import service_shapes
from traingate.sdk.client import TrainingClient
from traingate.sdk.common import print_warnings, role_arn
from traingate.sdk.credentials import offline_boto_session
from traingate.sdk.estimators import adapt_estimators


class LocalSession(local.LocalSession):  # type: ignore[misc]
    """Runs training jobs as the service does, with no credentials, region, role or network.

    It takes the stock session's arguments. Endpoints, transforms and processing jobs are the stock session's.
    `output_dir` is where jobs with no output_path put their archives, each in a folder of its own.
    `start_job` replaces the local runner.
    """

    def __init__(
        self,
        boto_session: Any = None,
        *arguments: Any,
        job_options: JobOptions | None = None,
        output_dir: str | Path = "traingate-output",
        start_job: Callable[[Mapping[str, Any], JobOptions], Any] = jobs.start_job,
        **named: Any,
    ) -> None:
        self.job_options = job_options or JobOptions()
        self.default_output_path = to_uri(output_dir)
        self._start_job = start_job
        super().__init__(boto_session or offline_boto_session(), *arguments, **named)
        self.sagemaker_client = TrainingClient(self)
        self.sagemaker_config: dict[str, Any] = _without_telemetry(self.sagemaker_config)
        adapt_estimators()
        catch_termination()  # Jobs may later be started from threads, which cannot.
        service_shapes()

    def job(self, job_name: str) -> TrainingJob:
        """Return the runner's handle on a job: its result, its log, and a way to interrupt it."""
        return self.sagemaker_client.job(job_name)

    def expand_role(self, role: str) -> str:
        return role_arn(role)

    def wait_for_job(self, job: str, poll: float = 5) -> dict[str, Any]:
        result = self.job(job).wait()
        if result.status == "Failed":
            raise UnexpectedStatusException(result.explain(), ["Completed", "Stopped"], result.status)
        print_warnings(result)
        return result.describe()

    def logs_for_job(self, job_name: str, wait: bool = False, *arguments: Any, **named: Any) -> None:
        """The log is printed as it is written, so all that is left to do is wait."""
        if wait:
            self.wait_for_job(job_name)


def _without_telemetry(config: Mapping[str, Any] | None) -> dict[str, Any]:
    changed = {"SchemaVersion": "1.0", **copy.deepcopy(config or {})}
    modules = changed.setdefault("SageMaker", {}).setdefault("PythonSDK", {}).setdefault("Modules", {})
    modules["TelemetryOptOut"] = True
    return changed
