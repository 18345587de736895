"""Opt in to having pickle and copy.deepcopy use our payload for every Keras model."""

from __future__ import annotations

from typing import Any

from traingate.serialization.bytecode.libraries import installed
from traingate.serialization.bytecode.payload import (
    deserialize_model_from_bytecode,
    serialize_model_as_bytecode,
)

_replaced: dict[tuple[type, str], Any] = {}


def register_pickling() -> None:
    """Make `pickle` and `copy.deepcopy` use this module's format for every Keras model, subclasses included."""
    # Methods on Model, because copyreg matches exact classes and would miss subclasses.
    for keras in installed():
        for name, method in (("__reduce_ex__", _reduce), ("__deepcopy__", _deepcopy)):
            _replaced.setdefault((keras.Model, name), vars(keras.Model).get(name))
            setattr(keras.Model, name, method)


def unregister_pickling() -> None:
    """Undo `register_pickling`, giving Keras its own methods back. Pickles already written still load."""
    while _replaced:
        (owner, name), original = _replaced.popitem()
        delattr(owner, name) if original is None else setattr(owner, name, original)


def _reduce(model: Any, protocol: int) -> tuple[Any, tuple[Any]]:
    return deserialize_model_from_bytecode, serialize_model_as_bytecode(model)


def _deepcopy(model: Any, memo: dict[int, Any]) -> Any:
    return deserialize_model_from_bytecode(*serialize_model_as_bytecode(model))
