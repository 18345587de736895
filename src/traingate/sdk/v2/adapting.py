"""Replace a method of the SDK for the objects on our sessions. Those on other sessions are unaffected."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sagemaker.workflow.pipeline_context import runnable_by_pipeline

from traingate.sdk.client import SessionClient, showing_logs


def is_ours(owner: Any) -> bool:
    session = getattr(owner, "sagemaker_session", None)
    return isinstance(getattr(session, "sagemaker_client", None), SessionClient)


def adapt(kind: type, name: str, ours: Callable[..., Any], *, makes_step: bool = False) -> None:
    """`ours` gets the SDK's bare method, and then the call's own arguments.

    Bare means without the telemetry wrapper, which returns from a `finally` and so swallows Ctrl-C and
    pytest's time-outs. With `makes_step`, a pipeline session puts the call off, as it does the SDK's.
    """
    stock = getattr(kind, name)
    bare = inspect.unwrap(stock)

    @functools.wraps(bare)
    def local(owner: Any, *arguments: Any, **named: Any) -> Any:
        return ours(bare, owner, *arguments, **named)

    chosen = runnable_by_pipeline(local) if makes_step else local

    @functools.wraps(stock)
    def either(owner: Any, *arguments: Any, **named: Any) -> Any:
        return (chosen if is_ours(owner) else stock)(owner, *arguments, **named)

    setattr(kind, name, either)


def given(method: Callable[..., Any], *arguments: Any, **named: Any) -> dict[str, Any]:
    return inspect.signature(method).bind(*arguments, **named).arguments


def obeying_logs(stock: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    with showing_logs(given(stock, *arguments, **named).get("logs", True)):
        return stock(*arguments, **named)


def without_local_code(stock: Callable[..., Any], owner: Any, *arguments: Any, **named: Any) -> Any:
    """With `local_code` set, the SDK would skip the packing of code and drop `dependencies`."""
    with _session_without_config(owner):
        return stock(owner, *arguments, **named)


@contextmanager
def _session_without_config(owner: Any) -> Iterator[None]:
    session = owner.sagemaker_session
    owner.sagemaker_session = copy.copy(session)
    owner.sagemaker_session._config = None
    try:
        yield
    finally:
        owner.sagemaker_session = session
