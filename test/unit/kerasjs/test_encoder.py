"""From Keras HDF5 to what keras-js reads, and back."""

import json
import re

import h5py
import numpy as np
import pytest

from support.archives import edited_h5, pack
from support.zoo import KERAS_MODELS, VERSIONS, expected, zoo_file
from traingate.serialization.kerasjs import Encoder, KerasJsError, decode

KERNEL = "model_weights/dense/sequential/dense/kernel"


@pytest.fixture
def encode(tmp_path):
    def run(data, quantize=False):
        (tmp_path / "m.h5").write_bytes(data)
        encoder = Encoder(tmp_path / "m.h5", "m", quantize)
        return decode(encoder.serialize()), encoder.report

    return run


def layers_of(model):
    return (
        model.config["config"]
        if model.config["class_name"] == "Sequential"
        else model.config["config"]["layers"]
    )


def look_up(model, wanted):
    """keras-js takes the first weight whose name holds a match."""
    return next(weight for weight in model.weights if re.search(wanted, weight.weight_name))


@pytest.mark.parametrize("name", ["keras-mnist", "keras-multiple"])
def test_public_files_are_reproduced_byte_for_byte(reference_data, name):
    published = (reference_data / "public" / f"{name}.bin").read_bytes()
    encoder = Encoder(reference_data / "public" / f"{name}.hdf5", decode(published).name, False)
    encoder.model.id = decode(published).id
    encoder.serialize()
    assert encoder.serialize() == encoder.model.SerializeToString() == published


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", KERAS_MODELS)
def test_every_weight_arrives_and_the_configuration_has_the_old_shape(encode, version, name):
    model, report = encode(zoo_file(f"{name}.h5", version))
    facts = expected(version)[name]
    assert sorted(w.values.ravel().tolist() for w in model.weights) == sorted(
        np.ravel(w).tolist() for w in facts["weights"]
    )
    assert model.config["class_name"] == ("Model" if name == "branches" else "Sequential")
    assert layers_of(model)[0]["config"]["batch_input_shape"] == [None, *np.shape(facts["inputs"])[1:]]
    assert report.unsupported == []


@pytest.mark.parametrize("version", VERSIONS)
def test_recurrent_weights_have_the_names_that_kerasjs_asks_for(encode, version):
    model, _ = encode(zoo_file("recurrent.h5", version))
    inner = layers_of(model)[0]["config"]["layer"]["config"]["name"]
    owners = [f"bidirectional/forward_{inner}", f"bidirectional/backward_{inner}", "gru", "simple_rnn"]
    wanted = [f"{owner}/{part}" for owner in owners for part in ("kernel", "recurrent_kernel", "bias")]
    assert [weight.weight_name.removesuffix(":0") for weight in model.weights] == wanted


@pytest.mark.parametrize("version", VERSIONS)
def test_a_nested_model_is_unfolded_and_computes_the_same(encode, version):
    """big_head comes before head in the file, where keras-js would take one for the other."""
    model, _ = encode(zoo_file("branches.h5", version))
    values = {"start": np.array(expected(version)["branches"]["inputs"])}
    for layer in layers_of(model)[1:]:
        name, inputs = layer["name"], [values[source[0]] for source in layer["inbound_nodes"][0]]
        if layer["class_name"] == "Dense":
            linear = (
                inputs[0] @ look_up(model, f"{name}/kernel").values + look_up(model, f"{name}/bias").values
            )
            values[name] = np.tanh(linear) if layer["config"]["activation"] == "tanh" else linear
        else:
            values[name] = sum(inputs) if layer["class_name"] == "Add" else np.concatenate(inputs, -1)
    np.testing.assert_allclose(values["head"], expected(version)["branches"]["outputs"], atol=1e-5)


@pytest.mark.parametrize("version", VERSIONS)
def test_newer_layers_and_settings_are_written_as_older_ones(encode, version):
    model, report = encode(zoo_file("conv.h5", version))
    settings = {layer["config"]["name"]: {**layer, **layer["config"]} for layer in layers_of(model)}
    assert (settings["re_lu"]["class_name"], settings["re_lu"]["activation"]) == ("Activation", "relu")
    assert settings["leaky_re_lu"]["alpha"] == pytest.approx(0.2)
    assert settings["batch_normalization"]["axis"] in (-1, 3)
    assert "re_lu is written as Activation" in report.notes[0]
    convolution = layers_of(encode(zoo_file("text.h5", version))[0])[1]["config"]
    assert (convolution["kernel_size"], convolution["strides"]) == (3, 1)


def with_layer(class_name, **settings):
    def edit(file):
        config = json.loads(file.attrs["model_config"])
        config["config"]["layers"].append({"class_name": class_name, "config": {"name": "odd", **settings}})
        file.attrs["model_config"] = json.dumps(config)

    return edited_h5(edit)


@pytest.mark.parametrize(
    ("class_name", "settings", "reason"),
    [
        ("LayerNormalization", {}, "no such layer"),
        ("ReLU", {"max_value": 6}, "no such layer"),
        ("Dense", {"activation": "gelu"}, "activation='gelu'"),
        ("Dense", {"activation": "hard_sigmoid"}, "another slope"),
        ("GRU", {"reset_after": True}, "reset_after=True"),
        ("Conv1D", {"padding": "causal"}, "padding='causal'"),
        ("Conv2D", {"groups": 2}, "groups=2"),
        ("TimeDistributed", {"layer": {"class_name": "Dense", "config": {}}}, "fails on loading"),
        (
            "Bidirectional",
            {"layer": {"class_name": "GRU", "config": {"name": "g", "reset_after": True}}},
            "wraps GRU",
        ),
    ],
)
def test_a_layer_that_kerasjs_cannot_run_is_named(encode, class_name, settings, reason):
    (line,) = encode(with_layer(class_name, **settings))[1].unsupported
    assert line.startswith(f"odd ({class_name}): ")
    assert reason in line


def test_dense_on_a_sequence_is_named(encode):
    def edit(file):
        file.attrs["model_config"] = file.attrs["model_config"].replace("GlobalAveragePooling1D", "Dropout")

    (line,) = encode(edited_h5(edit, "text.h5"))[1].unsupported
    assert line.endswith("(Dense): keras-js applies it only to flat input")


def test_the_models_own_weights_and_split_name_lists_are_kept(encode):
    def edit(file):
        group = file["model_weights"]
        names = group.attrs.pop("layer_names")
        group.attrs.update(layer_names0=names[:1], layer_names1=names[1:])
        group["top_level_model_weights/temperature"] = np.float16(1.5)
        group["top_level_model_weights"].attrs["weight_names"] = [b"temperature"]

    model, report = encode(edited_h5(edit))
    assert len(model.weights) == 5
    assert model.layer_weights("top_level_model_weights") == [1.5]
    assert "temperature belongs to no layer" in report.notes[0]


def test_the_report_has_the_real_saving_and_the_real_worst_error(encode):
    exact, plain = encode(zoo_file("recurrent.h5"))
    rounded, report = encode(zoo_file("recurrent.h5"), quantize=True)
    errors = {
        a.weight_name: np.abs(a.values - b.values).max()
        for a, b in zip(exact.weights, rounded.weights, strict=True)
    }
    assert (report.worst_error, report.worst_weight) == (max(errors.values()), max(errors, key=errors.get))
    assert 0 < report.worst_error < 1.2 / 510
    assert report.bytes < report.float32_bytes == pytest.approx(plain.bytes, abs=3 * len(errors))


def nan_kernel(file):
    file[KERNEL][0, 0] = np.nan


def linked_kernel(file):
    del file[KERNEL]
    file[KERNEL] = h5py.ExternalLink("other.h5", "x")


def configured(text):
    return edited_h5(lambda file: file.attrs.create("model_config", text))


REFUSED = {
    "sequential/dense/kernel holds NaN": edited_h5(nan_kernel),
    "link to another file": edited_h5(linked_kernel),
    "kernel is listed, but is not in the file": edited_h5(lambda file: file.pop(KERNEL)),
    "no architecture.*not with save_weights": zoo_file("dense.weights.h5"),
    r"as a \.keras file is": zoo_file("dense.keras"),
    "not an HDF5 file": b"words",
    "truncated": zoo_file("dense.h5")[:5000],
    "class MyModel": configured('{"class_name": "MyModel", "config": {}}'),
    "has no layers": configured('{"class_name": "Sequential", "config": {"layers": []}}'),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_say_why_and_write_nothing(tmp_path, message):
    (tmp_path / "m.h5").write_bytes(REFUSED[message])
    with pytest.raises(KerasJsError, match=message):
        Encoder(tmp_path / "m.h5", "m", False).save()
    assert [path.name for path in tmp_path.iterdir()] == ["m.h5"]


def test_an_archive_with_one_model_is_saved_beside_itself(tmp_path):
    files = {"run/net.h5": zoo_file("dense.h5"), "w.h5": zoo_file("dense.weights.h5")}
    assert Encoder(str(pack(tmp_path, files=files)), "net", True).save() == tmp_path / "net.bin"
    assert [weight.stored_as for weight in decode(tmp_path / "net.bin").weights] == ["uint8"] * 4
    with pytest.raises(KerasJsError, match="holds 2 Keras HDF5 models"):
        Encoder(pack(tmp_path, files={**files, "b.h5": zoo_file("conv.h5")})).serialize()
