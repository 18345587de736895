"""What has been created. As on the service, every client in the process sees the same things."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from traingate.errors import UsageError
from traingate.jobs.client.errors import as_client_error
from traingate.jobs.client.promises import PromisedFiles
from traingate.jobs.hosting.endpoint import Endpoint
from traingate.jobs.names import Request

Record = TypeVar("Record")


class Table(dict[str, Record], Generic[Record]):
    def __init__(self, kind: str) -> None:
        self._kind = kind

    def find(self, name: str, operation: str, code: str = "ValidationException") -> Record:
        try:
            return self[name]
        except KeyError:
            # The SDK looks for the words "Could not find".
            missing = UsageError(
                f'Could not find {self._kind} "{name}".',
                "A local session knows only what this process has created and not deleted.",
            )
            raise as_client_error(missing, operation, code) from None


@dataclass(frozen=True)
class JobRecord:
    job: Any
    """A training job, here or on the service, or a processing or transform job."""
    files: PromisedFiles

    def __post_init__(self) -> None:
        threading.Thread(target=self._tidy_up, daemon=True).start()

    def _tidy_up(self) -> None:
        with suppress(Exception):  # Whoever waits for the job meets the error.
            self.wait()

    def wait(self) -> Any:
        try:
            return self.job.wait()
        finally:
            self.files.close()

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = self.files.hidden(self.job.describe())
        return description


@dataclass(frozen=True)
class EndpointRecord:
    endpoint: Endpoint
    files: PromisedFiles

    def wait_until_ready(self) -> None:
        try:
            self.endpoint.wait_until_ready()
        finally:
            self.files.close()  # The model has been unpacked, or never will be.

    def delete(self) -> None:
        try:
            self.endpoint.delete()
        finally:
            self.files.close()


JOBS = {kind: Table[JobRecord](f"{kind.lower()} job") for kind in ("Training", "Processing", "Transform")}
MODELS = Table[Request]("model")
CONFIGS = Table[Request]("endpoint configuration")
ENDPOINTS = Table[EndpointRecord]("endpoint")
TAGS: dict[str, list[dict[str, str]]] = {}
"""By ARN."""
