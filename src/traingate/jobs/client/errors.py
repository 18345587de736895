"""Errors that are ours and botocore's at once, so that code written for the service catches them."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import ClientError

from traingate.errors import TraingateError, UsageError

_ONLY_THERE = "Run that on SageMaker, with the SDK's own Session."


@functools.cache
def with_client_error(kind: type) -> type[Any]:
    if issubclass(kind, ClientError):
        return kind
    return type(kind.__name__, (kind, ClientError), {"__module__": kind.__module__, "__reduce__": _plain})


def _plain(error: TraingateError) -> tuple[Any, ...]:
    """Pickle, as a process pool does, cannot find a class that was made on demand."""
    return _joined, (type(error).__bases__[0], error.args, vars(error))


def _joined(kind: type, arguments: tuple[Any, ...], facts: Mapping[str, Any]) -> Exception:
    error: Exception = Exception.__new__(with_client_error(kind))
    error.args = arguments
    vars(error).update(facts)
    return error


def as_client_error(error: TraingateError, operation: str, code: str = "ValidationException") -> Exception:
    """An error that has a `response` of its own keeps it."""
    response = {"Error": {"Code": code, "Message": str(error)}, "ResponseMetadata": {"HTTPStatusCode": 400}}
    return _joined(
        type(error), error.args, {"response": response, "operation_name": operation, **vars(error)}
    )


@contextmanager
def refusals_of(operation: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if isinstance(error, ClientError):
            raise
        raise as_client_error(error, operation).with_traceback(error.__traceback__) from error.__cause__


def not_run_here(feature: str, operation: str) -> Exception:
    """`feature` begins the sentence, as "Hyperparameter tuning" does."""
    refusal = UsageError(f"{feature} runs only on the service, and not in a local session.", _ONLY_THERE)
    return as_client_error(refusal, operation, "UnsupportedOperation")


_FEATURES = {
    "tuning_job": "Hyperparameter tuning",
    "auto_ml": "AutoML",
    "model_package": "The model registry",
    "endpoint_async": "Asynchronous inference",
    "_stream": "Streaming inference",
    "inference_component": "An inference component",
    "monitoring": "Model Monitor",
    "feature_group": "Feature Store",
    "_record": "Feature Store",
    "compilation_job": "Model compilation",
    "experiment": "Experiment tracking",
    "trial": "Experiment tracking",
}


def unknown_operation(name: str) -> Exception:
    feature = next((f"{feature} ({name})" for part, feature in _FEATURES.items() if part in name), None)
    return not_run_here(feature or f"The operation {name}", name.title().replace("_", ""))
