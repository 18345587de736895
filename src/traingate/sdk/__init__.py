"""Run the SageMaker SDK's jobs here: `LocalSession` is for SDK v2, and `ModelTrainer` for v3."""

import importlib
import importlib.metadata
from typing import TYPE_CHECKING, Any

from traingate.errors import UsageError

if TYPE_CHECKING:
    from traingate.sdk.session import LocalSession
    from traingate.sdk.trainer import ModelTrainer

__all__ = ["LocalSession", "ModelTrainer"]

# Each name's module, the SDK release that it adapts, and the extra that installs that release.
_ADAPTERS = {"LocalSession": ("session", "2", "sdk"), "ModelTrainer": ("trainer", "3", "sdk3")}


class MissingSdkError(UsageError, ImportError):
    """The SDK is not installed, or is the other major release."""


def __getattr__(name: str) -> Any:
    if name not in _ADAPTERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, major, extra = _ADAPTERS[name]
    needs, install = f"{name} needs SageMaker SDK v{major}", f"pip install 'traingate[{extra}]'"
    try:
        installed = importlib.metadata.version("sagemaker")
    except importlib.metadata.PackageNotFoundError:
        raise MissingSdkError(f"{needs}, which is not installed.", f"Run: {install}") from None
    if installed.partition(".")[0] != major:
        other = next(adapter for adapter in _ADAPTERS if adapter != name)
        raise MissingSdkError(
            f"{needs}, but this environment has {installed}.",
            f"Use traingate.sdk.{other} with it, or in an environment of its own run: {install}",
        )
    from traingate.sdk.credentials import deferred_credentials

    with deferred_credentials():  # Importing the SDK makes a default session, which would ask EC2 for a role.
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
