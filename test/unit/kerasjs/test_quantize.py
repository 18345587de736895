"""Codes, their range, and how far they can be from the values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from traingate.serialization.kerasjs import KerasJsError, dequantize_arr, quantize_arr


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (np.array([-1, 0.2, 1], "f4"), [0, 153, 255]),
        (np.array([-60000, 12000, 60000], "f2"), [0, 153, 255]),
        (np.array([-3e38, 0.6e38, 3e38], "f4"), [0, 153, 255]),
        (np.array([-128, 25, 127], "i1"), [0, 153, 255]),
        (np.array([0, 153, 255], "u1"), [0, 153, 255]),
        (np.array([-(2**63), 2**63 // 5, 2**63 - 1]), [0, 153, 255]),
        (np.array([0, 1e-45], "f4"), [0, 255]),
        (np.full((1, 2), 7.5), [[0, 0]]),
        (np.array(3.0), 0),
        (np.zeros((0, 2)), []),
    ],
)
def test_codes(values, codes):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        found, low, high = quantize_arr(values)
    assert (found.tolist(), found.dtype, found.shape) == (codes, np.uint8, values.shape)
    assert (type(low), type(high)) == (np.float32, np.float32)
    assert not values.size or (low, high) == (np.float32(values.min()), np.float32(values.max()))


@given(arrays("f4", array_shapes(), elements=st.floats(allow_nan=False, allow_infinity=False, width=32)))
def test_no_value_moves_by_more_than_half_a_step(values):
    codes, low, high = quantize_arr(values)
    rounding = max(abs(float(low)), abs(float(high))) * 2**-23 + 2**-149
    error = np.abs(dequantize_arr(codes, low, high).astype("f8") - values).max()
    assert error <= (float(high) - float(low)) / 510 + rounding


@pytest.mark.parametrize(
    ("values", "cause"),
    [([1, np.nan], "NaN"), ([np.inf], "infinite"), ([1e300], "too large"), (["a"], "type"), ([1j], "type")],
)
def test_what_float32_cannot_hold_is_refused(values, cause):
    with pytest.raises(KerasJsError, match=cause):
        quantize_arr(values)
