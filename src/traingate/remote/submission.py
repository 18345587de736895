"""Create, describe and stop one training job through the API."""

import threading
from collections.abc import Callable
from typing import Any

from botocore.exceptions import ClientError

from traingate.aws import aws_errors
from traingate.errors import UndecidedError, UsageError
from traingate.jobs.names import Request
from traingate.remote.calls import error_code, is_transient, patiently

ENDED = ("Completed", "Failed", "Stopped")
# The API's model lists ResourceNotFound; the service answers ValidationException.
_NOT_APPLICABLE = ("ResourceNotFound", "ValidationException", "ValidationError")
_ATTEMPTS_TO_STOP = 6


class OverQuotaError(UndecidedError):
    """The account may not start more instances of that type now."""


class Submission:
    def __init__(self, client: Any, name: str, pause: float) -> None:
        self.name = name
        self.may_be_running = False
        self._client, self._pause = client, pause
        self._naming = {"TrainingJobName": name}
        # Held while a create is in flight, so that a stop cannot overtake it. A signal handler may re-enter.
        self._lock = threading.RLock()
        self._stop_sent = False

    def require_free_name(self) -> None:
        """This also shows, before any money is spent, that we may watch the job."""
        with aws_errors(f"look for a training job called {self.name}"):
            try:
                patiently(self._client.describe_training_job, self._naming, self._pause)
            except ClientError as error:
                if error_code(error) in _NOT_APPLICABLE:
                    return
                raise
        raise self._name_taken()

    def create(self, request: Request, raise_if_aborted: Callable[[], None]) -> None:
        def attempt(**request: Any) -> None:
            with self._lock:
                raise_if_aborted()
                # The call has no idempotency token, and may take effect although its answer is lost.
                answer_was_lost, self.may_be_running = self.may_be_running, True
                try:
                    self._client.create_training_job(**request)
                except ClientError as error:
                    repeated = answer_was_lost or error.response["ResponseMetadata"].get("RetryAttempts")
                    if repeated and self._exists(request):
                        return
                    self.may_be_running = is_transient(error)
                    raise

        with aws_errors(f"create the training job {self.name}"):
            try:
                patiently(attempt, request, self._pause)
            except ClientError as error:
                if error_code(error) == "ResourceInUse":
                    raise self._name_taken() from error
                if error_code(error) == "ResourceLimitExceeded":
                    raise OverQuotaError(
                        f"SageMaker has no quota for the job {self.name}: {error}",
                        "Ask for more in Service Quotas, or choose another instance type.",
                    ) from error
                raise

    def _exists(self, request: Request) -> bool:
        """Whether the job of this name is the one that we asked for."""
        try:
            found = self._client.describe_training_job(**self._naming)
        except ClientError as error:
            if error_code(error) in _NOT_APPLICABLE:
                return False
            raise
        return all(
            found[section][key] == request[section][key]
            for section, key in (
                ("AlgorithmSpecification", "TrainingImage"),
                ("OutputDataConfig", "S3OutputPath"),
            )
        )

    def describe(self) -> dict[str, Any]:
        with aws_errors(f"describe the training job {self.name}"):
            description: dict[str, Any] = patiently(
                self._client.describe_training_job, self._naming, self._pause
            )
        description.pop("ResponseMetadata")
        if description["TrainingJobStatus"] in ENDED:
            self.may_be_running = False
        return description

    def stop(self) -> None:
        """Do nothing if the job was never created, has ended, or was already told to stop."""
        with self._lock:
            if self._stop_sent or not self.may_be_running:
                return
            try:
                with aws_errors(f"stop the training job {self.name}"):
                    self._send_stop()
            except UndecidedError as error:
                region = self._client.meta.region_name
                command = f"aws sagemaker stop-training-job --region {region} --training-job-name {self.name}"
                raise UndecidedError(
                    error.problem,
                    f"It may still be running, at a cost. Run: {command}",
                ) from error
            self._stop_sent = True

    def _send_stop(self) -> None:
        try:
            patiently(self._client.stop_training_job, self._naming, min(self._pause, 2), _ATTEMPTS_TO_STOP)
        except ClientError as error:
            if error_code(error) not in _NOT_APPLICABLE:  # It has just ended by itself.
                raise

    def _name_taken(self) -> UsageError:
        return UsageError(
            f"SageMaker already has a training job called {self.name}.",
            "A name can be used once in a region. Choose another, or leave it out.",
        )
