"""Each fault of an .h5 or .keras file gives its own finding."""

import json
import zipfile

import h5py
import numpy as np
import pytest

from support.archives import edited_h5, flip, keras_parts, pack, served, zip_of
from support.zoo import zoo_file
from traingate.artifacts import Limits, ModelArchive
from traingate.artifacts.formats.verify import verify
from traingate.artifacts.records import Task

KERNEL = "model_weights/dense/sequential/dense/kernel"
H5, KERAS = zoo_file("dense.h5"), zoo_file("dense.keras")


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
WITH_ASSET = zip_of({**keras_parts(), "assets/words.txt": b"one two"}, zipfile.ZIP_DEFLATED)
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
    # The rest of the zip follows the weights, and must not pass for their last byte.
    "inner-end.keras": (
        keras_with(model_weights_h5=keras_parts()["model.weights.h5"][:-1]),
        ["model.corrupt"],
    ),
    "nan.keras": (keras_with(model_weights_h5=NAN_WEIGHTS), ["model.non-finite"]),
    "lambda.keras": (keras_with(config_json=LAMBDA), ["model.runs-code"]),
    "extra-layer.keras": (
        keras_with(config_json=with_layer({"class_name": "Dense", "config": {}})),
        ["model.incomplete"],
    ),
    "deflated.keras": (zip_of(keras_parts(), 8), []),
    "deflated-asset.keras": (WITH_ASSET, []),
    "damaged-asset.keras": (flip(WITH_ASSET, WITH_ASSET.rindex(b"PK\1\2") + 16), ["model.checksum"]),
    "deflated-nan.keras": (
        zip_of({**keras_parts(), "model.weights.h5": NAN_WEIGHTS}, 8),
        ["model.non-finite"],
    ),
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


def one_slow_chunk(file):
    """The kernel looks at a timer only every few milliseconds, so one step has to outlast many of those."""
    values = np.random.default_rng(0).integers(0, 256, 8_000_000).astype("f4")
    file.create_dataset(KERNEL, data=values, chunks=values.shape, compression="gzip", compression_opts=1)


def test_a_stalled_hdf5_library_is_a_finding_and_the_next_model_is_still_read(tmp_path):
    path = pack(tmp_path, files={"a.h5": replacing_kernel(one_slow_chunk), **served("b/1/")})
    archive = ModelArchive(path, limits=Limits(stall_seconds=1e-6))
    assert "with no progress" in archive.errors[0].problem
    assert archive.model("b/1").parameters == 43
    assert [found.id for found in ModelArchive(path).errors] == ["model.inconsistent"]  # Read, given time.


def with_bad_attribute_type(data):
    at = data.index(b"model_config") + 17
    return data[:at] + b"\xff" + data[at + 1 :]


def with_no_free_space_in_the_heap(data):
    """The heap's objects each have an index and a size; index 0 is its free space."""
    at = data.index(b"GCOL") + 16
    while data[at : at + 2] != bytes(2):
        at += 16 + (int.from_bytes(data[at + 8 : at + 16], "little") + 7) // 8 * 8
    return data[: at + 8] + bytes(8) + data[at + 16 :]


def test_files_that_crash_or_hang_libhdf5_are_findings(tmp_path):
    """With h5py 3.16 the first is a segmentation fault, and the second an endless loop."""
    files = {"a.h5": with_bad_attribute_type(H5), "b.h5": with_no_free_space_in_the_heap(H5), "c.h5": H5}
    archive = ModelArchive(pack(tmp_path, files=files), limits=Limits(stall_seconds=2))
    assert [(found.path, found.id) for found in archive.errors] == [
        ("a.h5", "model.corrupt"),
        ("b.h5", "model.corrupt"),
    ]
    assert archive.model("c.h5").parameters == 43


@pytest.mark.parametrize(("compression", "copies"), [(zipfile.ZIP_STORED, 0), (zipfile.ZIP_DEFLATED, 3)])
def test_the_parts_of_a_keras_file_are_copied_only_if_they_are_compressed(tmp_path, compression, copies):
    (tmp_path / "m.keras").write_bytes(zip_of(keras_parts(), compression))
    (tmp_path / "scratch").mkdir()
    task, held = Task("m.keras", "keras", {"m.keras": str(tmp_path / "m.keras")}), []

    def count_files():
        held.append(len(list(tmp_path.glob("scratch/*/*"))))

    answer = verify(task, Limits(), tmp_path / "scratch", count_files)
    assert (answer.findings, answer.model.parameters, max(held)) == ([], 43, copies)
