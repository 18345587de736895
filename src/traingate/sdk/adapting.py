"""Replace a method of the SDK for the objects on our sessions. Those on other sessions are unaffected."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from traingate.jobs.client.errors import not_run_here
from traingate.sdk.client import SessionClient, showing_logs
from traingate.sdk.session import with_local_defaults


def is_ours(owner: Any) -> bool:
    return client_of(owner) is not None


def client_of(owner: Any) -> SessionClient | None:
    """A resource of SDK v3 holds a boto3 session, and everything else one of the SDK's."""
    session = getattr(owner, "sagemaker_session", None) or getattr(owner, "_session", None)
    client = getattr(session, "sagemaker_client", None)
    return client if isinstance(client, SessionClient) else None


def adapt(
    kind: type, name: str, ours: Callable[..., Any], keep: Callable[[Any], Any] = lambda method: method
) -> None:
    """`ours` gets the SDK's bare method, and then the call's own arguments.

    Bare means without the telemetry wrapper, which returns from a `finally` and so swallows Ctrl-C and
    pytest's time-outs. `keep` is a decorator of the SDK's to put back.
    """
    stock = getattr(kind, name)
    bare = inspect.unwrap(stock)

    @functools.wraps(bare)
    def local(owner: Any, *arguments: Any, **named: Any) -> Any:
        return ours(bare, owner, *arguments, **named)

    chosen = keep(local)

    @functools.wraps(stock)
    def either(owner: Any, *arguments: Any, **named: Any) -> Any:
        return (chosen if is_ours(owner) else stock)(owner, *arguments, **named)

    setattr(kind, name, either)


def refusing(feature: str, operation: str) -> Callable[..., NoReturn]:
    def refuse(*_arguments: Any, **_named: Any) -> NoReturn:
        raise not_run_here(feature, operation)

    return refuse


def given(method: Callable[..., Any], *arguments: Any, **named: Any) -> dict[str, Any]:
    return inspect.signature(method).bind(*arguments, **named).arguments


def obeying_logs(stock: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    with showing_logs(given(stock, *arguments, **named).get("logs", True)):
        return stock(*arguments, **named)


def transform_to_a_folder(stock: Callable[..., Any], transformer: Any, *arguments: Any, **named: Any) -> Any:
    """With no output_path, results go to the session's folder and not to its default bucket."""
    session = transformer.sagemaker_session
    has_place = transformer.output_path is not None and not transformer._reset_output_path
    if has_place or session._default_bucket_name_override:
        return obeying_logs(stock, transformer, *arguments, **named)
    transformer.output_path, transformer._reset_output_path = session.default_output_path, False
    try:
        return obeying_logs(stock, transformer, *arguments, **named)
    finally:
        transformer._reset_output_path = True
        if transformer._current_job_name:
            transformer.output_path = session.sagemaker_client.folder_of(transformer._current_job_name)


def without_local_code(stock: Callable[..., Any], owner: Any, *arguments: Any, **named: Any) -> Any:
    """With `local_code` set, the SDK would skip the packing of code and drop `dependencies`."""
    with changed_session(owner, _config=None):
        return stock(owner, *arguments, **named)


@contextmanager
def changed_session(owner: Any, **attributes: Any) -> Iterator[None]:
    session = owner.sagemaker_session
    owner.sagemaker_session = copy.copy(session)
    vars(owner.sagemaker_session).update(attributes)
    try:
        yield
    finally:
        owner.sagemaker_session = session


def validate_each_config_once(owner: Any) -> None:
    """The SDK validates its whole config at every look-up, which takes longer in all than an empty job.

    A user who has no config gets our defaults alone, which are known to be valid.
    """
    validate, valid = owner.validate_sagemaker_config, {repr(with_local_defaults(None))}

    def validate_once(sagemaker_config: Any = None) -> None:
        if repr(sagemaker_config) not in valid:
            validate(sagemaker_config)
            valid.add(repr(sagemaker_config))

    owner.validate_sagemaker_config = staticmethod(validate_once)
