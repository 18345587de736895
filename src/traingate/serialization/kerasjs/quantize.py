"""Eight-bit codes, spread evenly between a tensor's least and greatest value."""

from __future__ import annotations

from typing import Any

import numpy as np

from traingate.serialization.errors import KerasJsError

_TOP_CODE = 255


def as_float32(array: Any, name: str = "The array") -> Any:
    """Return the values as keras-js would hold them, or refuse those that it cannot."""
    values = np.asarray(array)
    if values.dtype.kind not in "biuf" and values.dtype.name != "bfloat16":
        raise KerasJsError(f"{name} has type {values.dtype}.", "keras-js stores only real numbers.")
    with np.errstate(over="ignore"):
        single = values.astype("<f4")
    if np.isfinite(single).all():
        return single
    if np.isfinite(values.astype(np.float64)).all():
        raise KerasJsError(f"{name} holds values too large for float32.", "keras-js stores only float32.")
    raise KerasJsError(
        f"{name} holds NaN or infinite values.", "Training diverged; train again, or export an earlier model."
    )


def quantize_arr(array: Any) -> tuple[Any, np.float32, np.float32]:
    """Quantize an array. Return its uint8 codes, in the array's shape, and its float32 minimum and maximum."""
    single = as_float32(array)
    low, high = (single.min(), single.max()) if single.size else (np.float32(0), np.float32(0))
    if low == high:
        return np.zeros(single.shape, np.uint8), low, high
    # In float64, where neither the range nor 255 times the range can overflow.
    scaled = _TOP_CODE * (single.astype(np.float64) - float(low)) / (float(high) - float(low))
    return np.round(scaled).astype(np.uint8), low, high


def dequantize_arr(codes: Any, minimum: float, maximum: float) -> Any:
    """Return the float32 values that the codes from `quantize_arr` stand for."""
    step = (float(maximum) - float(minimum)) / _TOP_CODE
    return np.asarray(np.asarray(codes, np.float64) * step + float(minimum), np.float32)
