"""What the `model_archive` fixture makes of the places that jobs write to."""

from types import SimpleNamespace

import pytest

from traingate.jobs import build_request
from traingate.jobs.training.outputs import OutputWriter
from traingate.runner.storage import Storage


def deliver(folder, content):
    saved = folder / f"saved-{content}"
    saved.mkdir()
    if content:
        (saved / "model.txt").write_text(content)
    writer = OutputWriter(build_request("image", output=folder / "out"), Storage(), folder, lambda: None)
    writer.deliver("model", {"algo-1": saved})


def test_an_earlier_jobs_model_is_not_taken_for_the_last_ones(model_archive, tmp_path):
    deliver(tmp_path, "weights")
    assert model_archive(tmp_path / "out").names == ["model.txt"]
    deliver(tmp_path, "")
    with pytest.raises(AssertionError, match=r"There is no .*holds: model\.tar\.gz\.previous-1"):
        model_archive(tmp_path / "out")


def test_an_estimator_with_uncompressed_output(model_archive, tmp_path):
    (tmp_path / "model.txt").write_text("weights")
    source = {"S3Uri": f"file://{tmp_path}/", "S3DataType": "S3Prefix", "CompressionType": "None"}
    assert model_archive(SimpleNamespace(model_data={"S3DataSource": source})).names == ["model.txt"]
