"""Import an adapter only when it is asked for, and say so if its release of the SDK is not the one installed."""

import importlib
import importlib.metadata
from typing import Any

from traingate.errors import UsageError

_EXTRAS = {"2": "sdk", "3": "sdk3"}


class MissingSdkError(UsageError, ImportError):
    """The SDK is not installed, or is the other major release."""


def load_adapter(name: str, major: str, module: str) -> Any:
    needs, install = f"{name} needs SageMaker SDK v{major}", f"pip install 'traingate[{_EXTRAS[major]}]'"
    try:
        installed = importlib.metadata.version("sagemaker")
    except importlib.metadata.PackageNotFoundError:
        raise MissingSdkError(f"{needs}, which is not installed.", f"Run: {install}") from None
    if installed.partition(".")[0] != major:
        other = (
            "ModelTrainer or LocalSession of traingate.sdk.v3"
            if major == "2"
            else "traingate.sdk.LocalSession"
        )
        raise MissingSdkError(
            f"{needs}, but this environment has {installed}.",
            f"Use {other} with it, or in an environment of its own run: {install}",
        )
    from traingate.sdk.credentials import deferred_credentials

    with deferred_credentials():  # Importing the SDK makes a default session, which would ask EC2 for a role.
        return getattr(importlib.import_module(f"traingate.sdk.v{major}.{module}"), name)
