"""What needs no TensorFlow. Real models go through bytes in test/integration/goldens."""

import pickle

import numpy as np
import pytest

from support.tars import member, tar_of
from traingate.serialization.bytecode import deserialize_model_from_bytecode, serialize_model_as_bytecode


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"junk", "not a tar"),
        (tar_of(member("other")), "not a model"),
        (tar_of(member("manifest.json", b"[")), "not a model"),
        (tar_of(member("manifest.json", b'{"format": 1}')), "not a model"),
        (tar_of(member("manifest.json", b'{"format": 2}')), "newer release"),
        (tar_of(member("../escaped")), "outside"),
    ],
    ids=range(6),
)
def test_bad_payloads_get_a_clear_error_and_leave_nothing(data, message, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(ValueError, match=message):
        deserialize_model_from_bytecode(np.frombuffer(data, np.uint8))
    assert list(tmp_path.iterdir()) == []


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match=r"inside .* tuple"):
        deserialize_model_from_bytecode((np.zeros(1, np.uint8),))
    with pytest.raises(TypeError, match="Keras model"):
        serialize_model_as_bytecode("model.keras")


def test_pickles_name_the_public_module():
    assert pickle.dumps(deserialize_model_from_bytecode, 0).startswith(b"ctraingate.serialization.bytecode\n")
