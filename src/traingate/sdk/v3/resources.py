"""Waiting for jobs and endpoints, which the SDK does by polling every 5 s and reading CloudWatch."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from sagemaker.core.resources import Endpoint, ProcessingJob, TransformJob
from sagemaker.core.transformer import Transformer
from sagemaker.core.utils.exceptions import FailedStatusError

from traingate.jobs.hosting.start_error import StartError
from traingate.sdk.adapting import adapt, transform_to_a_folder
from traingate.sdk.common import print_warnings

_POLL_SECONDS = 0.05


def adapt_resources() -> None:
    adapt(ProcessingJob, "wait", partial(_wait_for_job, "Processing"))
    adapt(TransformJob, "wait", partial(_wait_for_job, "Transform"))
    adapt(Endpoint, "wait_for_status", _wait_for_status)
    adapt(Transformer, "transform", transform_to_a_folder)
    for name in ("wait", "stop_transform_job"):
        adapt(Transformer, name, _as_on_the_service)


def _as_on_the_service(stock: Callable[..., Any], transformer: Any, *arguments: Any, **named: Any) -> Any:
    """The SDK takes a local transform for finished, and for successful, once it is created."""
    transformer._latest_transform_job_is_local = False
    return stock(transformer, *arguments, **named)


def _wait_for_job(
    kind: str,
    stock: Callable[..., None],
    job: Any,
    poll: int = 5,
    timeout: int | None = None,
    logs: bool = False,
) -> None:
    if timeout is not None:
        with suppress(FailedStatusError):  # Ours, below, says more.
            stock(job, _POLL_SECONDS, timeout)
    result = job._session.sagemaker_client.wait_for_job(kind, job.get_name())
    job.refresh()
    if result.status == "Failed":
        raise FailedStatusError(resource_type=f"{kind}Job", status=result.status, reason=result.explain())
    print_warnings(result)


def _wait_for_status(
    stock: Callable[..., None], endpoint: Any, target_status: str, poll: int = 5, timeout: int | None = None
) -> None:
    if timeout is None and target_status == "InService":
        with suppress(StartError):  # The SDK reads the reason from the description.
            endpoint._session.sagemaker_client.wait_for_endpoint(endpoint.endpoint_name)
    stock(endpoint, target_status, _POLL_SECONDS, timeout)
