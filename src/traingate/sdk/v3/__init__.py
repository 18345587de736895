"""The adapters for SDK v3."""

from typing import TYPE_CHECKING, Any

from traingate.sdk.loading import load_adapter

if TYPE_CHECKING:
    from traingate.sdk.v3.session import LocalSession
    from traingate.sdk.v3.trainer import ModelTrainer

__all__ = ["LocalSession", "ModelTrainer"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return load_adapter(name, "3", "trainer" if name == "ModelTrainer" else "session")
