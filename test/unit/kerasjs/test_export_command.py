"""traingate export, as a user runs it."""

import os

import numpy as np
import pytest

from support.archives import edited_h5, pack, served
from support.command import traingate
from support.zoo import zoo_file
from traingate.cli.main import main
from traingate.serialization.kerasjs import decode


def test_the_name_and_the_output_come_from_the_file(tmp_path):
    (tmp_path / "net.v2.h5").write_bytes(zoo_file("dense.h5"))
    done = traingate("export", tmp_path / "net.v2.h5")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"Wrote {tmp_path / 'net.v2.bin'} (")
    assert decode(tmp_path / "net.v2.bin").name == "net.v2"


def test_quantizing_from_an_archive_reports_its_cost_and_what_will_not_run(tmp_path, capsys):
    def use_gelu(file):
        file.attrs["model_config"] = file.attrs["model_config"].replace('"relu"', '"gelu"')

    archive = pack(tmp_path, files={"my_model.h5": edited_h5(use_gelu), **served()})
    assert main(["export", str(archive), "-q", "-n", "web", "-o", str(tmp_path / "new" / "x.bin")]) == 0
    out, err = capsys.readouterr()
    assert "Quantization saved" in out
    assert "The worst error is 0.00" in out
    assert err == "warning: keras-js cannot run dense (Dense): keras-js has no activation='gelu'.\n"
    assert decode(tmp_path / "new" / "x.bin").name == "web"


def diverge(file):
    file["model_weights/dense/sequential/dense/bias"][0] = np.inf


@pytest.mark.parametrize(
    ("name", "data", "status", "message"),
    [
        (
            "w.h5",
            zoo_file("dense.weights.h5"),
            2,
            "weights-only file with no architecture.\nSave it with model.save",
        ),
        (
            "m.keras",
            zoo_file("dense.keras"),
            2,
            "is a .keras file, and export reads HDF5.\nLoad it with Keras",
        ),
        ("notes.txt", b"words", 2, "is not a Keras model"),
        ("words.h5", b"words", 2, "is not a Keras model"),
        ("nan.h5", edited_h5(diverge), 1, "infinite values in sequential/dense/bias"),
        ("m.bin", zoo_file("dense.h5"), 2, "is the model itself"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_refusals_change_nothing(tmp_path, capsys, name, data, status, message):
    (tmp_path / name).write_bytes(data)
    assert main(["export", str(tmp_path / name)]) == status
    assert message in capsys.readouterr().err
    assert (os.listdir(tmp_path), (tmp_path / name).read_bytes()) == ([name], data)


def test_an_archive_must_hold_exactly_one_model(tmp_path, capsys):
    assert main(["export", str(pack(tmp_path, files=served()))]) == 2
    assert "is a SavedModel" in capsys.readouterr().err
    assert (
        main(["export", str(pack(tmp_path, files=dict.fromkeys(["a.h5", "b.h5"], zoo_file("dense.h5"))))])
        == 2
    )
    assert "holds 2 models: a.h5, b.h5" in capsys.readouterr().err
