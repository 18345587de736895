"""Each fault of a SavedModel or a checkpoint gives its own finding."""

import numpy as np
import pytest

from support.archives import flip, ids, pack, served
from support.bundles import checkpoint_of, entry, index_of, nested
from support.zoo import zoo_file, zoo_files
from traingate.artifacts import ModelArchive

GRAPH, INDEX, DATA = (
    "1/saved_model.pb",
    "1/variables/variables.index",
    "1/variables/variables.data-00000-of-00001",
)


def saved_model_with(name, change):
    files = served()
    files[name] = change(files[name])
    return {name: data for name, data in files.items() if data is not None}


def graph_checkpoint(**changes):
    files = {name: data for name, data in zoo_files("graph").items() if "ckpt-10" in name}
    files.update({f"model.ckpt-10.{suffix}": data for suffix, data in changes.items()})
    return {name: data for name, data in files.items() if data is not None}


def one_entry(**fields):
    usual = {"shape": (2,), "offset": 0, "size": 8, "crc": 0}
    return {"c.index": index_of({"w": entry(**{**usual, **fields})}), "c.data-00000-of-00001": bytes(8)}


def graph_with(extra):
    """A hand-made SavedModel of one node."""
    return {GRAPH: b"\x08\x01" + nested(2, nested(2, nested(1, nested(2, b"NoOp"))) + extra)}


TENSORFLOW_FILES = {
    "empty graph": (saved_model_with(GRAPH, lambda data: b""), "model.empty"),
    "cut graph": (saved_model_with(GRAPH, lambda data: data[:-1]), "model.corrupt"),
    "graph cut to its version": (saved_model_with(GRAPH, lambda data: data[:2]), "model.corrupt"),
    "text for a graph": (saved_model_with(GRAPH, lambda data: b"not a graph"), "model.corrupt"),
    "no graph": (saved_model_with(GRAPH, lambda data: None), "model.incomplete"),
    "no variables": ({GRAPH: served()[GRAPH]}, "model.incomplete"),
    "no asset": (graph_with(nested(6, nested(2, b"vocabulary.txt"))), "model.incomplete"),
    "no index": (saved_model_with(INDEX, lambda data: None), "model.incomplete"),
    "empty index": (saved_model_with(INDEX, lambda data: b""), "model.empty"),
    "cut index": (saved_model_with(INDEX, lambda data: data[:-5]), "model.corrupt"),
    "flipped index": (saved_model_with(INDEX, lambda data: flip(data, 30)), "model.checksum"),
    "no data": (saved_model_with(DATA, lambda data: None), "model.incomplete"),
    "empty data": (saved_model_with(DATA, lambda data: b""), "model.empty"),
    "cut data": (saved_model_with(DATA, lambda data: data[:-1]), "model.corrupt"),
    "flipped weight": (saved_model_with(DATA, lambda data: flip(data, 0)), "model.checksum"),
    "flipped string": (saved_model_with(DATA, lambda data: flip(data, -1)), "model.checksum"),
    "checkpoint with no index": (graph_checkpoint(index=None), "model.incomplete"),
    "checkpoint with an empty graph": (graph_checkpoint(meta=b""), "model.empty"),
    "checkpoint with a cut graph": (
        graph_checkpoint(meta=zoo_file("graph/model.ckpt-10.meta")[:999]),
        "model.corrupt",
    ),
    "empty graph.pbtxt": ({**graph_checkpoint(), "graph.pbtxt": b""}, "model.empty"),
    "latest checkpoint missing": (
        {**graph_checkpoint(), "checkpoint": b'model_checkpoint_path: "model.ckpt-11"'},
        "model.incomplete",
    ),
    "nan": (checkpoint_of({"w": np.array([1, np.nan])}), "model.non-finite"),
    "huge shape": (one_entry(shape=(2**40, 2**40)), "model.limit"),
    "negative shape": (one_entry(shape=(-2,)), "model.corrupt"),
    "negative offset": (one_entry(offset=-8), "model.corrupt"),
    "wrong size": (one_entry(size=4), "model.corrupt"),
}


@pytest.mark.parametrize("case", TENSORFLOW_FILES)
def test_tensorflow_files(tmp_path, case):
    files, wanted = TENSORFLOW_FILES[case]
    archive = ModelArchive(pack(tmp_path, files=files))
    assert ids(archive, "error") == [wanted]
    assert not archive.servable


@pytest.mark.parametrize(
    ("folder", "servable"),
    [
        ("1/", True),
        ("00042/", True),
        ("export/Servo/17/", True),
        ("", False),
        ("export/", False),
        ("v1/", False),
        ("1/x/", False),
    ],
)
def test_serving_needs_a_numbered_folder(tmp_path, folder, servable):
    archive = ModelArchive(pack(tmp_path, files=served(folder)))
    assert (archive.servable, ids(archive)) == (servable, [] if servable else ["serving.layout"])
    assert all(f"Found: {folder}saved_model.pb" in found.problem for found in archive.findings)


@pytest.mark.parametrize(("tag", "lack"), [(b"train", "tag `serve`"), (b"serve", "no signature")])
def test_serving_needs_the_tag_and_a_signature(tmp_path, tag, lack):
    archive = ModelArchive(pack(tmp_path, files=graph_with(nested(1, nested(4, tag)))))
    assert (archive.servable, ids(archive)) == (False, ["serving.layout"])
    assert lack in archive.warnings[0].problem


@pytest.mark.parametrize(
    ("noted", "absolute"),
    [
        (r"/opt/ml/model/caf\303\251-1", True),
        (r"C:\\runs\\café-1", True),
        ("s3://b/café-1", True),
        ("./café-1", False),
    ],
)
def test_the_latest_checkpoint_is_found_by_its_base_name(tmp_path, noted, absolute):
    files = {"checkpoint": f'model_checkpoint_path: "{noted}"\r\n'.encode()}
    files |= checkpoint_of({"w": np.ones(2)}, "café-1") | checkpoint_of({"w": np.ones(2)}, "café-2")
    archive = ModelArchive(pack(tmp_path, files=files))
    assert (archive.model().path, archive.errors) == ("café-1", [])
    assert ("model.absolute-paths" in ids(archive)) == absolute


def test_a_model_with_a_tensor_that_we_cannot_read_is_neither_sound_nor_broken(tmp_path):
    archive = ModelArchive(pack(tmp_path, files=one_entry(dtype=21)))
    assert (archive.sound, archive.errors) == (False, [])
    assert "has the type variant, and was not read" in archive.warnings[0].problem
