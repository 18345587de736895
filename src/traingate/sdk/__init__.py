"""Run the SageMaker SDK's jobs here. The sessions are for SDK v2; `ModelTrainer` and `traingate.sdk.v3` are for v3."""

from typing import TYPE_CHECKING, Any

from traingate.sdk.loading import MissingSdkError as MissingSdkError
from traingate.sdk.loading import load_adapter

if TYPE_CHECKING:
    from traingate.sdk.v2.session import LocalPipelineSession, LocalSession
    from traingate.sdk.v3.trainer import ModelTrainer

__all__ = ["LocalPipelineSession", "LocalSession", "ModelTrainer"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return (
        load_adapter(name, "3", "trainer") if name == "ModelTrainer" else load_adapter(name, "2", "session")
    )
