"""The copy of a model that has its inference code."""

import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from support.jobs import files_in, write_files
from traingate.errors import UsageError
from traingate.jobs.client.promises import PromisedFiles
from traingate.sdk.repacking import promised_code, promised_repack

SAVED = {"weights": "w", "code/go.py": "old", "code/other.py": "kept"}


@pytest.fixture(autouse=True)
def saved_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRAINGATE_SCRATCH", str(tmp_path / "scratch"))
    write_files(tmp_path / "saved", SAVED)
    write_files(tmp_path, {"src/go.py": "new", "lib.py": "lib"})
    with tarfile.open("model.tar.gz", "w:gz") as tar:
        tar.add("saved", ".")
    yield
    assert list(tmp_path.glob("scratch/*/*")) == []


def repacked(script, source_dir=None, dependencies=(), model="model.tar.gz", read=files_in):
    with closing(PromisedFiles()) as files:
        uri = files.written(promised_repack(script, source_dir, dependencies, None) + model)
        return read(uri.removeprefix("file://"))


@pytest.mark.parametrize("model", ["model.tar.gz", "saved"])
def test_a_script_joins_the_code_and_a_folder_replaces_it(model):
    with_script = {**SAVED, "code/go.py": "new", "code/lib/lib.py": "lib"}
    assert repacked("src/go.py", None, ["lib.py"], model) == with_script
    assert repacked("go.py", "src", model=model) == {"weights": "w", "code/go.py": "new"}


def test_packed_code_replaces_only_its_own_files():
    def names(path):
        with tarfile.open(path) as tar:
            return sorted(member.name for member in tar if member.isfile())

    packed = promised_code("go.py", "src", [])
    assert repacked("go.py", packed) == {**SAVED, "code/go.py": "new"}
    assert repacked("go.py", packed, read=names) == sorted(SAVED)


def test_a_script_that_is_not_on_disk_must_be_in_the_model():
    assert repacked("other.py") == SAVED
    with pytest.raises(UsageError, match=r"absent\.py does not exist"):
        repacked("absent.py")
    with pytest.raises(UsageError, match=r"src/other\.py does not exist"):
        repacked("other.py", "src")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-4], lambda data: data[:60], lambda _: b"text", lambda _: b""]
)
def test_a_damaged_model_is_not_made_whole(damage):
    Path("model.tar.gz").write_bytes(damage(Path("model.tar.gz").read_bytes()))
    with pytest.raises(UsageError, match=r"model\.tar\.gz cannot be repacked"):
        repacked("src/go.py")
