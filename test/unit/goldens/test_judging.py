import numpy as np
import pytest

from support.goldens import bundled
from traingate.goldens import Replay, read_golden
from traingate.goldens.compare import structure_differences, value_differences

ROW = np.float32([[1, 2, 3]])
KERAS_2 = {"tensorflow": "2.15.1", "keras": "2.15.0"}
KERAS_3 = {"tensorflow": "2.22.0", "keras": "3.16.0"}
TF_KERAS = {"tensorflow": "2.22.0", "keras": "2.22.0", "tf_keras": "2.22.0"}
BETWEEN = {"tensorflow": "2.19.0", "keras": "3.10.0"}


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"a": (ROW, None)}, ""),
        ({"a": [ROW[0], None]}, "outputs['a'][0] was float32 (1, 3) and is float32 (3,)"),
        ({"a": [ROW.astype("float16"), None]}, "outputs['a'][0] was float32 (1, 3) and is float16 (1, 3)"),
        ({"a": [ROW]}, "outputs['a'][1] (None) is gone"),
        ({"a": [ROW, None], "b": {}}, "outputs['b'] (empty) is new"),
    ],
)
def test_structure(found, message):
    assert structure_differences({"a": [ROW, None]}, found) == message


@pytest.mark.parametrize(
    ("expected", "found", "message"),
    [
        (ROW, [[1.005, 2, 3]], ""),
        (
            ROW,
            [[1.25, 2, 3.5]],
            "2 of 3 values of outputs differ by up to 0.5: at [0, 2], expected 3 and got 3.5",
        ),
        (ROW, [[9, np.nan, 3]], "2 of 3 values of outputs differ: at [0, 1], expected 2 and got nan"),
        (np.float32([np.inf]), [np.inf], ""),
        (np.float32([np.inf]), [1], "1 of 1 values of outputs differ: at [0], expected inf and got 1"),
        (np.array(1.0), 2, "1 of 1 values of outputs differ by up to 1: at [], expected 1 and got 2"),
        (
            np.uint8([255]),
            [254],
            "1 of 1 values of outputs differ by up to 1: at [0], expected 255 and got 254",
        ),
        (
            np.array([b"a"], object),
            [b"b"],
            "1 of 1 values of outputs differ: at [0], expected b'a' and got b'b'",
        ),
        (np.array([True]), [False], "1 of 1 values of outputs differ: at [0], expected True and got False"),
    ],
    ids=range(9),
)
def test_values(expected, found, message):
    assert value_differences(expected, np.array(found, expected.dtype), atol=0.01, rtol=0.01) == message


@pytest.mark.parametrize(
    ("name", "runtime", "excused"),
    [
        ("tf2.15-lstm-h5", KERAS_3, True),
        ("tf2.15-lstm-h5", KERAS_2, False),
        ("tf2.15-lstm-h5", TF_KERAS, False),
        ("tf2.15-dense-h5", KERAS_3, False),
        ("tf2.15-lstm-savedmodel", KERAS_3, False),
        ("tf2.15-graph-checkpoint", BETWEEN, False),
        ("tf2.22-dense-keras", KERAS_3, False),
        ("tf2.22-dense-keras", KERAS_2, True),
        ("tf2.22-dense-keras", TF_KERAS, True),
        ("tf2.22-dense-keras", BETWEEN, True),
        ("tf2.22-dense-keras", {"tensorflow": "2.22.0"}, True),
        ("tf2.22-jax-call-tf", KERAS_2, True),
        ("tf2.22-jax-call-tf", TF_KERAS, False),
    ],
)
def test_only_our_goldens_are_excused_and_only_for_not_loading(name, runtime, excused):
    ours = bundled(name)
    assert bool(Replay(ours, "does-not-load", runtime=runtime).known_break) is excused
    assert not Replay(ours, "values-differ", runtime=runtime).known_break
    assert not Replay(read_golden(ours.path), "does-not-load", runtime=runtime).known_break
