"""Read a keras-js file back into arrays."""

from __future__ import annotations

import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from traingate.serialization.errors import KerasJsError
from traingate.serialization.kerasjs.messages import Model
from traingate.serialization.kerasjs.quantize import dequantize_arr

_REMEDY = "Export the model again with `traingate export`."
_TYPES: dict[str, Any] = {"float32": np.dtype("<f4"), "uint8": np.dtype("u1")}
_MAX_RANK = 32


@dataclass(frozen=True, eq=False)
class DecodedWeight:
    """One weight of a keras-js file. `DecodedModel.weights` holds them."""

    layer_name: str
    """The name of the layer that the weight belongs to."""
    weight_name: str
    """The name by which keras-js finds the weight."""
    stored_as: str
    """`float32`, or `uint8` if the weight was quantized."""
    values: Any = field(repr=False)
    """The values as a float32 array, whichever way they were stored."""


@dataclass(frozen=True, eq=False)
class DecodedModel:
    """The content of a keras-js file. `decode` returns one."""

    id: str
    """The identifier that the file was given when it was encoded."""
    name: str
    """The name that the model was encoded under."""
    keras_version: str
    """The version of Keras that saved the original model."""
    backend: str
    """The Keras backend that the original model names, such as `tensorflow`."""
    config: dict[str, Any] = field(repr=False)
    """The model's architecture, parsed from its JSON."""
    weights: list[DecodedWeight] = field(repr=False)
    """Every weight, in the order of the file."""

    def layer_weights(self, layer_name: str) -> list[Any]:
        """Return one layer's arrays, in the order that its `set_weights` takes."""
        return [weight.values for weight in self.weights if weight.layer_name == layer_name]


def decode(source: bytes | str | os.PathLike[str]) -> DecodedModel:
    """Read a keras-js `.bin` file, given its bytes or its path."""
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    try:
        model = Model.FromString(data)
        config = json.loads(model.model_config)
    except (DecodeError, ValueError, RecursionError) as error:
        raise KerasJsError(f"This is not a whole keras-js file ({error}).", _REMEDY) from error
    if not isinstance(config, dict):
        raise KerasJsError("This keras-js file has no model configuration.", _REMEDY)
    weights = [DecodedWeight(w.layer_name, w.weight_name, w.type, _values(w)) for w in model.model_weights]
    return DecodedModel(model.id, model.name, model.keras_version, model.backend, config, weights)


def _values(weight: Any) -> Any:
    dtype, shape, data = _TYPES.get(weight.type), tuple(weight.shape[: _MAX_RANK + 1]), weight.data
    fits = dtype is not None and len(shape) <= _MAX_RANK and math.prod(shape) * dtype.itemsize == len(data)
    if not fits or math.prod(size or 1 for size in shape) >= 2**48:
        raise KerasJsError(
            f"The weight {weight.weight_name} has {len(data)} bytes, which is not {weight.type!r} "
            f"of shape {shape}.",
            _REMEDY,
        )
    values = np.frombuffer(data, dtype).reshape(shape)
    if weight.type == "float32":
        return values.copy()
    with np.errstate(all="ignore"):
        return dequantize_arr(values, weight.quantize_min, weight.quantize_max)
