"""Run the SageMaker SDK's jobs, endpoints and pipelines here."""

import importlib
import importlib.metadata
from typing import TYPE_CHECKING, Any

from traingate.errors import UsageError

if TYPE_CHECKING:
    from traingate.sdk.trainer import ModelTrainer
    from traingate.sdk.v2.session import LocalPipelineSession, LocalSession

__all__ = ["LocalPipelineSession", "LocalSession", "ModelTrainer"]

# Each name's module, for each major release of the SDK that it adapts.
_ADAPTERS = {
    "LocalSession": {"2": "v2.session"},
    "LocalPipelineSession": {"2": "v2.session"},
    "ModelTrainer": {"3": "trainer"},
}
_EXTRAS = {"2": "sdk", "3": "sdk3"}


class MissingSdkError(UsageError, ImportError):
    """The SDK is not installed, or is the other major release."""


def __getattr__(name: str) -> Any:
    if name not in _ADAPTERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = _ADAPTERS[name]
    major = next(iter(modules))
    needs, install = f"{name} needs SageMaker SDK v{major}", f"pip install 'traingate[{_EXTRAS[major]}]'"
    try:
        installed = importlib.metadata.version("sagemaker")
    except importlib.metadata.PackageNotFoundError:
        raise MissingSdkError(f"{needs}, which is not installed.", f"Run: {install}") from None
    module = modules.get(installed.partition(".")[0])
    if module is None:
        other = "LocalSession" if major == "3" else "ModelTrainer"
        raise MissingSdkError(
            f"{needs}, but this environment has {installed}.",
            f"Use traingate.sdk.{other} with it, or in an environment of its own run: {install}",
        )
    from traingate.sdk.credentials import deferred_credentials

    with deferred_credentials():  # Importing the SDK makes a default session, which would ask EC2 for a role.
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
