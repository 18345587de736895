"""Which of the two Keras packages made a model, and which should read it."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import Any

_PACKAGES = ("keras", "tf_keras")


def installed() -> list[Any]:
    return [importlib.import_module(name) for name in _PACKAGES if importlib.util.find_spec(name)]


def library_of(model: Any) -> Any:
    for name in _PACKAGES:
        if name in sys.modules and isinstance(model, sys.modules[name].Model):
            return sys.modules[name]
    raise TypeError(f"Expected a Keras model, not {type(model).__name__}.")


def major(version: str) -> str:
    return version.partition(".")[0]


def library_for(version: str, package: str = "keras") -> Any:
    """Prefer the major version that wrote the model, and then the package that did."""
    found = []
    for name in sorted(_PACKAGES, key=lambda name: name != package):
        if importlib.util.find_spec(name):
            found.append(importlib.import_module(name))
            if major(found[-1].__version__) == major(version):
                return found[-1]
    if not found:
        raise ImportError("Reading a model needs TensorFlow and Keras, and neither package is installed.")
    return found[0]
