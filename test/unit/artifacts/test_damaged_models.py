"""Each fault of a model gives its own finding."""

import gzip
import json
import pickle

import h5py
import numpy as np
import pytest

from support.archives import edited_h5, flip, ids, keras_parts, pack, served, zip_of
from support.bundles import checkpoint_of, entry, index_of, nested
from support.zoo import zoo_file, zoo_files
from traingate.artifacts import Limits, ModelArchive

KERNEL = "model_weights/dense/sequential/dense/kernel"
H5, KERAS = zoo_file("dense.h5"), zoo_file("dense.keras")
GRAPH, INDEX, DATA = (
    "1/saved_model.pb",
    "1/variables/variables.index",
    "1/variables/variables.data-00000-of-00001",
)


def setting(path, value):
    def edit(file):
        file[path][(0,) * file[path].ndim] = value

    return edit


def replacing_kernel(make):
    def edit(file):
        del file[KERNEL]
        make(file)

    return edited_h5(edit)


def configured(text):
    return edited_h5(lambda file: file.attrs.create("model_config", text))


def with_layer(layer):
    config = json.loads(keras_parts()["config.json"])
    config["config"]["layers"].append(layer)
    return json.dumps(config)


def virtual(file):
    layout = h5py.VirtualLayout((4, 5), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (4, 5))
    file.create_virtual_dataset(KERNEL, layout)


def huge(file):
    file.create_dataset(KERNEL, (10**6, 10**6), "f4", chunks=(8, 8))[0, 0] = 1


def large_with_late_nan(file):
    values = np.zeros((2, 3, 600_000), "f4")
    values[-1, -1, -1] = np.nan
    file.create_dataset(KERNEL, data=values, compression="gzip", compression_opts=1)


def bfloat16_infinity(file):
    file[KERNEL] = np.full((4, 5), 0x7F80, "<u2").view("V2")


def split_names(file):
    names = file["model_weights"].attrs.pop("layer_names")
    file["model_weights"].attrs.update(layer_names0=names[:1], layer_names1=names[1:])


def keras_with(**changes):
    parts = {**keras_parts(), **{name.replace("_", "."): data for name, data in changes.items()}}
    return zip_of({name: data for name, data in parts.items() if data is not None})


LAMBDA = with_layer({"class_name": "Lambda", "config": {"name": "twice"}})
NAN_WEIGHTS = edited_h5(setting("layers/dense/vars/0", np.nan), data=keras_parts()["model.weights.h5"])
KERAS_FILES = {
    "empty.h5": (b"", ["model.empty"]),
    "half.h5": (H5[: len(H5) // 2], ["model.corrupt"]),
    "no-last-byte.h5": (H5[:-1], ["model.corrupt"]),
    "zeros.h5": (bytes(5000), ["model.corrupt"]),
    "pointer.h5": (b"version https://git-lfs.github.com/spec/v1\n", ["model.incomplete"]),
    "nan.h5": (edited_h5(setting(KERNEL, np.nan)), ["model.non-finite"]),
    "infinite.h5": (edited_h5(setting(KERNEL, -np.inf)), ["model.non-finite"]),
    "late-nan.h5": (replacing_kernel(large_with_late_nan), ["model.non-finite"]),
    "bfloat16.h5": (replacing_kernel(bfloat16_infinity), ["model.non-finite"]),
    "slot.h5": (
        edited_h5(setting("optimizer_weights/adam/learning_rate", np.nan)),
        ["model.non-finite-optimizer"],
    ),
    "lost-weight.h5": (replacing_kernel(lambda file: None), ["model.incomplete"]),
    "unwritten.h5": (
        replacing_kernel(lambda file: file.create_dataset(KERNEL, (4, 5), "f4")),
        ["model.incomplete"],
    ),
    "no-weights.h5": (edited_h5(lambda file: file.pop("model_weights")), ["model.incomplete"]),
    "no-layers.h5": (
        edited_h5(lambda file: file["model_weights"].attrs.pop("layer_names")),
        ["model.incomplete"],
    ),
    "config.h5": (configured('{"class_name": '), ["model.corrupt"]),
    "deep.h5": (configured("[" * 100_000), ["model.limit"]),
    "deep-groups.h5": (edited_h5(lambda file: file.create_group("g/" * 150)), ["model.limit"]),
    "huge.h5": (replacing_kernel(huge), ["model.limit"]),
    "link.h5": (
        replacing_kernel(lambda file: file.update({KERNEL: h5py.ExternalLink("other.h5", "x")})),
        ["model.external-link"],
    ),
    "storage.h5": (
        replacing_kernel(
            lambda file: file.create_dataset(KERNEL, (4, 5), "f4", external=[("other.raw", 0, 80)])
        ),
        ["model.external-link"],
    ),
    "virtual.h5": (replacing_kernel(virtual), ["model.external-link"]),
    "circle.h5": (edited_h5(lambda file: file["model_weights"].update(again=file["/"])), []),
    "split-names.h5": (edited_h5(split_names), []),
    "lambda.h5": (configured(LAMBDA), ["model.runs-code"]),
    "no-suffix": (H5, []),
    "hdf5.keras": (H5, ["model.misleading-name"]),
    "zip.h5": (KERAS, ["model.misleading-name"]),
    "empty.keras": (b"", ["model.empty"]),
    "half.keras": (KERAS[: len(KERAS) // 2], ["model.corrupt"]),
    "half-with-no-suffix": (KERAS[: len(KERAS) // 2], ["model.corrupt"]),
    "flipped.keras": (flip(KERAS, len(KERAS) // 2), ["model.checksum"]),
    "no-weights.keras": (keras_with(model_weights_h5=None), ["model.incomplete"]),
    "no-config.keras": (keras_with(config_json=None), ["model.incomplete"]),
    "inner-damage.keras": (keras_with(model_weights_h5=b"not hdf5"), ["model.corrupt"]),
    "nan.keras": (keras_with(model_weights_h5=NAN_WEIGHTS), ["model.non-finite"]),
    "lambda.keras": (keras_with(config_json=LAMBDA), ["model.runs-code"]),
    "extra-layer.keras": (
        keras_with(config_json=with_layer({"class_name": "Dense", "config": {}})),
        ["model.incomplete"],
    ),
    "deflated.keras": (zip_of(keras_parts(), 8), []),
}


@pytest.fixture(scope="module")
def keras_files(tmp_path_factory):
    files = {name: data for name, (data, _) in KERAS_FILES.items()}
    return ModelArchive(pack(tmp_path_factory.mktemp("keras"), files=files))


@pytest.mark.parametrize("name", KERAS_FILES)
def test_keras_file(keras_files, name):
    wanted = KERAS_FILES[name][1]
    findings = [found for found in keras_files.findings if found.path == name]
    assert [found.id for found in findings] == wanted
    assert all(name in found.problem for found in findings)
    if not any(found.severity == "error" for found in findings):
        assert keras_files.model(name).parameters == 43


def test_the_weight_or_layer_at_fault_is_named(keras_files):
    problems = {found.path: found.problem for found in keras_files.findings}
    assert "sequential/dense/kernel" in problems["nan.h5"]
    assert "twice (Lambda)" in problems["lambda.keras"]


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


def test_a_stalled_hdf5_library_is_a_finding_and_the_next_model_is_still_read(tmp_path):
    files = {"a.h5": KERAS_FILES["late-nan.h5"][0], **served("b/1/")}
    archive = ModelArchive(pack(tmp_path, files=files), limits=Limits(stall_seconds=1e-6))
    assert "with no progress" in archive.errors[0].problem
    assert archive.model("b/1").parameters == 43
