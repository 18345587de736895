"""What we do not read is listed, and never run."""

import gzip
import pickle

import numpy as np
import pytest

from support.archives import edited_h5, ids, pack, zip_of
from traingate.artifacts import ModelArchive


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_is_told_by_content_and_never_loaded(tmp_path, protocol):
    archive = ModelArchive(pack(tmp_path, files={"model": pickle.dumps(Trap(tmp_path / "sprung"), protocol)}))
    assert ids(archive) == ["model.not-checked", "model.runs-code"]
    assert not (tmp_path / "sprung").exists()


def other_hdf5(file):
    file.clear()
    file.attrs.clear()
    file["measurements"] = [np.nan]


def test_unknown_formats_are_neither_sound_nor_broken(tmp_path):
    files = {
        "model.onnx": b"\x08\x07\x12\x07pytorch",
        "model.pt": zip_of({"model/data.pkl": b"x"}),
        "pytorch_model.bin": b"\x01\x02",
        "data.h5": edited_h5(other_hdf5),
        "faiss.index": b"IxF2",
        "inner.tar.gz": gzip.compress(b"x"),
    }
    archive = ModelArchive(pack(tmp_path, files=files))
    assert (archive.models, archive.errors, archive.sound) == ([], [], False)
    assert archive.unchecked == list(files)
    assert ids(archive) == ["model.not-checked", "model.runs-code"]
