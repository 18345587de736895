"""Arrays as bytes and trees of them as JSON: exact, and without pickle."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from traingate.serialization.pytree.codec import decode, encode
from traingate.serialization.pytree.structure import flatten, unflatten

_BYTE_STRINGS = "object"  # How TensorFlow hands out its string tensors.


def as_array(leaf: Any) -> Any:
    """Return a copy that later changes to `leaf` cannot reach."""
    array = np.array(np.asarray(leaf, dtype=object if isinstance(leaf, bytes) else None), order="C")
    if array.dtype.names or (array.dtype.hasobject and not all(isinstance(x, bytes) for x in array.flat)):
        raise TypeError(
            f"Cannot store a {type(leaf).__name__} as a leaf: leaves are arrays, numbers and strings. "
            "A container needs register_pytree_node_serialization."
        )
    return array


def describe(array: Any) -> dict[str, Any]:
    # Only a name tells bfloat16 from other opaque types; only a code gives a string's width.
    by_code = array.dtype.kind in "SU" or not array.dtype.isnative
    return {"dtype": array.dtype.str if by_code else array.dtype.name, "shape": list(array.shape)}


def to_bytes(array: Any) -> bytes:
    if array.dtype.hasobject:
        return json.dumps([item.decode("latin-1") for item in array.flat]).encode()
    return bytes(array.tobytes())


def from_bytes(description: Mapping[str, Any], data: bytes) -> Any:
    try:
        if not isinstance(description["shape"], list) or min(description["shape"], default=0) < 0:
            raise ValueError("the shape is not a list of sizes")
        if description["dtype"] == _BYTE_STRINGS:
            flat = np.array([item.encode("latin-1") for item in json.loads(data)], dtype=object)
        else:
            flat = np.frombuffer(bytearray(data), dtype=dtype_named(description["dtype"]))
        return flat.reshape(description["shape"])
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"A stored array does not match its type and shape: {error}.") from error


def dtype_named(name: str) -> Any:
    if name.startswith(("bfloat", "float8_", "float6_", "float4_")) or name in ("int4", "uint4"):
        try:
            import ml_dtypes
        except ImportError as error:
            raise ValueError(f"reading {name} needs the ml_dtypes package") from error
        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def tree_to_json(tree: Any) -> dict[str, Any]:
    leaves, node = flatten(tree)
    arrays = [as_array(leaf) for leaf in leaves]
    return {
        "structure": encode(node),
        "leaves": [
            {**describe(array), "data": base64.b64encode(to_bytes(array)).decode()} for array in arrays
        ],
    }


def tree_from_json(content: Mapping[str, Any]) -> Any:
    try:
        structure = content["structure"]
        leaves = [(leaf, base64.b64decode(leaf["data"], validate=True)) for leaf in content["leaves"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"A stored tree is incomplete, or its values are not base64: {error}.") from error
    return unflatten(decode(structure), [from_bytes(leaf, data) for leaf, data in leaves])
