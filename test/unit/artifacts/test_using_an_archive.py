"""ModelArchive in a test's hands: sources, assertions, extraction and diff."""

import os

import boto3
import numpy as np
import pytest

from support.archives import flip, ids, pack, served
from support.bundles import checkpoint_of
from support.zoo import zoo_file
from traingate.artifacts import ModelArchive
from traingate.errors import TraingateError, UndecidedError, UsageError


@pytest.fixture
def archive(tmp_path):
    return ModelArchive(pack(tmp_path, files={**served(), "code/inference.py": b"pass"}))


def test_a_folder_reads_like_its_archive(archive, tmp_path):
    folder = ModelArchive(archive.extract(tmp_path / "out"))
    assert (folder.models, folder.findings, folder.servable) == (archive.models, [], True)
    assert not archive.diff(folder)
    assert not folder.diff(folder.extract(tmp_path / "again"))


def test_links_and_pipes_in_a_folder_are_reported_and_never_opened(archive, tmp_path):
    folder = archive.extract(tmp_path / "out")
    os.mkfifo(folder / "pipe.h5")
    (folder / "outside.h5").symlink_to(tmp_path / "model.tar.gz")
    assert ids(ModelArchive(folder)) == ["archive.special-file", "archive.unsafe-link"]


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables", "variables/variables.index"])
def test_one_file_of_a_model_stands_for_all_of_them(archive, tmp_path, name):
    single = ModelArchive(archive.extract(tmp_path / "out") / "1" / name)
    assert (single.findings, single.model().parameters) == ([], 43)


def test_s3_objects_and_prefixes(archive, tmp_path, fake_aws):
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="artifacts")
    packed = (tmp_path / "model.tar.gz").read_bytes()
    objects = {
        "a b/model.tar.gz": packed,
        "cut.tar.gz": packed[:-4],
        "m.h5": zoo_file("dense.h5"),
        **served("plain/1/"),
    }
    for key, data in objects.items():
        s3.put_object(Bucket="artifacts", Key=key, Body=data)
    for number, key in enumerate(["a b/model.tar.gz", "plain", "plain/"]):
        remote = ModelArchive(f"s3://artifacts/{key}")
        assert (remote.models, remote.servable) == (archive.models, True)
        assert remote.diff(remote.extract(tmp_path / str(number))).largest_difference == 0
    assert ModelArchive("s3://artifacts/m.h5").model().parameters == 43
    assert ids(ModelArchive("s3://artifacts/cut.tar.gz")) == ["archive.corrupt"]
    with pytest.raises(UsageError, match="does not exist"):
        ModelArchive("s3://artifacts/missing.tar.gz")
    with pytest.raises(UndecidedError, match="NoSuchBucket"):
        ModelArchive("s3://no-such-bucket/model.tar.gz")


@pytest.mark.parametrize(
    "ask",
    [
        lambda archive: archive.require("1/*.pb", "my_model.h5"),
        lambda archive: archive.model("my_model.h5"),
        lambda archive: archive.model(kind="checkpoint"),
        lambda archive: archive.read("my_model.h5"),
    ],
)
def test_asking_for_what_is_missing_fails_with_what_is_there(archive, ask):
    with pytest.raises(
        AssertionError, match=r"(?s)It holds:.*1/saved_model\.pb \(\d.*code/inference\.py \(4 B\)"
    ):
        ask(archive)


def test_membership_goes_by_whole_names(archive):
    archive.require("./1/saved_model.pb", "1/variables/", "code/*.py")
    assert "1" in archive
    assert "1/saved" not in archive
    assert "saved_model.pb" not in archive


def test_extraction_never_overwrites(archive, tmp_path):
    with pytest.raises(UsageError, match="already holds"):
        archive.extract(tmp_path)


def test_bytes_that_were_not_examined_are_not_handed_out(archive, tmp_path):
    pack(tmp_path, files={"code/inference.py": b"other"})
    with pytest.raises(UndecidedError, match="has changed"):
        archive.read("code/inference.py")


def test_diff_names_members_shapes_and_the_largest_difference(tmp_path):
    old = {"same": np.ones(3), "moved": np.zeros((2, 2)), "grown": np.ones(2), "gone": np.ones(())}
    new = {
        "same": np.ones(3),
        "moved": np.array([[0, 0.25], [-0.5, 0]]),
        "grown": np.ones(3),
        "none": np.ones(0),
    }
    before = ModelArchive(pack(tmp_path, files={**checkpoint_of(old), "a": b"1", "b": b"1"}, name="old.tgz"))
    diff = before.diff(pack(tmp_path, files={**checkpoint_of(new), "b": b"1", "c": b"1"}))
    assert (diff.added, diff.removed) == (["c"], ["a"])
    assert diff.changed == ["ckpt.data-00000-of-00001", "ckpt.index"]
    assert diff.shapes == {"ckpt:grown": ((2,), (3,)), "ckpt:gone": ((), None), "ckpt:none": (None, (0,))}
    assert diff.differences == {"ckpt:same": 0, "ckpt:moved": 0.5}
    assert diff.largest_difference == 0.5
    assert "0.5 in ckpt:moved" in repr(diff)


def test_diff_does_not_overlook_nan_or_damage(tmp_path):
    files = checkpoint_of({"w": np.ones(2)})
    before = ModelArchive(pack(tmp_path, files=files, name="old.tgz"))
    assert (
        before.diff(pack(tmp_path, files=checkpoint_of({"w": np.array([1, np.nan])}))).largest_difference
        == np.inf
    )
    assert before.diff(pack(tmp_path, files={"other": b"x"})).largest_difference is None
    with pytest.raises(TraingateError, match="checksum"):
        before.diff(pack(tmp_path, files={**files, "ckpt.index": flip(files["ckpt.index"], 9)}))


def test_nothing_is_left_in_scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINGATE_SCRATCH", str(tmp_path / "scratch"))
    archive = ModelArchive(pack(tmp_path, files={"m.keras": zoo_file("dense.keras")}))
    assert len(archive.weights()) == 14
    assert [path.name for path in (tmp_path / "scratch").rglob("*")] == [f"traingate-{os.getuid()}"]
