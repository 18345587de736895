"""Training, processing and transform jobs, which with hosting make the whole client."""

from collections.abc import Callable, Mapping
from typing import Any

from traingate.errors import UsageError
from traingate.jobs.client.errors import as_client_error, refusals_of
from traingate.jobs.client.hosting import HostingClient
from traingate.jobs.client.promises import kept_on_success
from traingate.jobs.client.records import JOBS, MODELS, JobRecord
from traingate.jobs.names import Request
from traingate.jobs.processing.job import start_processing_job
from traingate.jobs.training.job import start_job
from traingate.jobs.transform.job import start_transform_job
from traingate.runner.options import JobOptions

StartJob = Callable[[Mapping[str, Any], JobOptions], Any]


class LocalClient(HostingClient):
    """Stands for boto3's `sagemaker` and `sagemaker-runtime` clients. `start_training` replaces the runner."""

    def __init__(self, options: JobOptions | None = None, start_training: StartJob = start_job) -> None:
        super().__init__(options)
        self._start_training = start_training
        # Its own come first: the SDK names a job by the millisecond, so two threads' sessions can clash.
        self._own_jobs: dict[tuple[str, str], JobRecord] = {}

    def create_training_job(self, **fields: Any) -> dict[str, str]:
        return self._create_job("Training", fields, self._start_training)

    def describe_training_job(self, TrainingJobName: str) -> dict[str, Any]:
        description = self._record("Training", TrainingJobName).describe()
        description["OutputDataConfig"].setdefault("KmsKeyId", "")  # The service always sends it.
        return description

    def stop_training_job(self, TrainingJobName: str) -> dict[str, Any]:
        return self._stop("Training", TrainingJobName)

    def create_processing_job(self, **fields: Any) -> dict[str, str]:
        return self._create_job("Processing", fields, start_processing_job)

    def describe_processing_job(self, ProcessingJobName: str) -> dict[str, Any]:
        return self._record("Processing", ProcessingJobName).describe()

    def stop_processing_job(self, ProcessingJobName: str) -> dict[str, Any]:
        return self._stop("Processing", ProcessingJobName)

    def create_transform_job(self, **fields: Any) -> dict[str, str]:
        model = MODELS.find(fields.get("ModelName", ""), "CreateTransformJob")
        return self._create_job("Transform", fields, start_transform_job, model)

    def describe_transform_job(self, TransformJobName: str) -> dict[str, Any]:
        return self._record("Transform", TransformJobName).describe()

    def stop_transform_job(self, TransformJobName: str) -> dict[str, Any]:
        return self._stop("Transform", TransformJobName)

    def job(self, name: str, kind: str | None = None) -> Any:
        """Return the runner's handle. `kind` is Training, Processing or Transform."""
        known = (kind for kind, jobs in JOBS.items() if name in jobs)
        return self._record(kind or next(known, "Training"), name).job

    def wait_for_job(self, kind: str, name: str) -> Any:
        """Return the result, of a failed job too."""
        return self._record(kind, name).wait()

    def _create_job(
        self, kind: str, fields: Request, start: Callable[..., Any], *models: Request
    ) -> dict[str, str]:
        """The name of a job that has ended may be used again, as in stock local mode."""
        operation = f"Create{kind}Job"
        earlier = self._own_jobs.get((kind, str(fields.get(f"{kind}JobName"))))
        if earlier and not earlier.job.done:
            in_use = UsageError(f"The job {earlier.job.name} already exists.", "Give this one another name.")
            raise as_client_error(in_use, operation, "ResourceInUse")
        with refusals_of(operation), kept_on_success() as files:
            job = start(*files.written([self._request(fields), *models]), self._options())
        self._own_jobs[kind, job.name] = JOBS[kind][job.name] = JobRecord(job, files)
        return {f"{kind}JobArn": self._created(f"{kind.lower()}-job", job.name, fields)}

    def _stop(self, kind: str, name: str) -> dict[str, Any]:
        self._record(kind, name, "Stop").job.stop()
        return {}

    def _record(self, kind: str, name: str, verb: str = "Describe") -> JobRecord:
        return self._own_jobs.get((kind, name)) or JOBS[kind].find(name, f"{verb}{kind}Job")
