"""File, FastFile and Pipe channels."""

import gzip
import json
import struct

import boto3
import pytest

from support.jobs import files_in, source_of, write_files
from traingate.errors import UndecidedError, UsageError
from traingate.jobs import run_job

READ_EPOCHS = "for e in 0 1 2; do await test -p $D/t_$e; cat $D/t_$e >$M/$HOST.$e; done"


@pytest.fixture
def data(tmp_path):
    return write_files(tmp_path / "data: é", {"a": "A", "b": "BB", "sub/c": "CCCCC"})


def test_file_mode_is_a_private_writable_copy(shell, data):
    (data / "link").symlink_to(data / "a")
    request = shell(
        "cp -r $D/. $M; cp /opt/ml/input/config/input* $M; echo x >$D/t/a && rm -r $D/t/sub",
        inputs={"t": data, "one": data / "b"},
    )
    request["InputDataConfig"][0]["ContentType"] = "text/csv"
    result = run_job(request)
    seen = files_in(result.model_path)
    plain = {
        "TrainingInputMode": "File",
        "S3DistributionType": "FullyReplicated",
        "RecordWrapperType": "None",
    }
    assert result.succeeded
    assert json.loads(seen.pop("inputdataconfig.json")) == {
        "t": {**plain, "ContentType": "text/csv"},
        "one": plain,
    }
    assert seen == {"t/a": "A", "t/b": "BB", "t/link": "A", "t/sub/c": "CCCCC", "one/b": "BB"}
    assert [(data / name).read_text() for name in ("a", "sub/c")] == ["A", "CCCCC"]


@pytest.mark.parametrize("mode", [0o755, 0o700], ids=["mounted", "copied"])
def test_fast_file_is_read_only(run_shell, data, mode):
    data.chmod(mode)
    result = run_shell("cp -r $D/t/. $M; echo x >$D/t/a", inputs={"t": data}, input_mode="FastFile")
    assert files_in(result.model_path) == {"a": "A", "b": "BB", "sub/c": "CCCCC"}
    assert "Read-only file system" in result.log_tail


def test_shards_split_objects_and_may_be_empty(shell, data):
    request = shell("cd $D/t && find . -type f >$M/$HOST", inputs={"t": data}, hosts=4)
    source_of(request)["S3DataDistributionType"] = "ShardedByS3Key"
    result = run_job(request)
    assert files_in(result.model_path) == {
        "algo-1": "./a\n",
        "algo-2": "./b\n",
        "algo-3": "./sub/c\n",
        "algo-4": "",
    }
    assert "fewer objects than hosts" in result.explain()


def test_a_manifest_picks_objects(shell, data, tmp_path):
    manifest = write_files(tmp_path, {"m.json": json.dumps([{"prefix": f"file://{data}/"}, "sub/c", "a"])})
    request = shell("cp -r $D/t/. $M", inputs={"t": manifest / "m.json"})
    source_of(request)["S3DataType"] = "ManifestFile"
    assert files_in(run_job(request).model_path) == {"a": "A", "sub/c": "CCCCC"}


def test_pipes_repeat_each_epoch_and_may_be_closed_early(run_shell, data, tmp_path):
    big = write_files(tmp_path / "big", {"x": b"x" * 5_000_000})
    result = run_shell(
        f"set -e; test ! -e $D/t; head -c 3 $D/big_0 >$M/start; {READ_EPOCHS};"
        "await test -p $D/big_1; wc -c <$D/big_1 >$M/size",
        inputs={"t": data, "big": big, "unread": big},
        input_mode="Pipe",
    )
    epochs = {f"algo-1.{epoch}": "ABBCCCCC" for epoch in range(3)}
    assert files_in(result.model_path) == {**epochs, "start": "xxx", "size": "5000000\n"}


def record(payload):
    return (struct.pack("<II", 0xCED7230A, len(payload)) + payload + bytes(-len(payload) % 4)).decode(
        "latin-1"
    )


def test_a_pipe_decompresses_and_wraps_records(shell, tmp_path):
    packed = write_files(tmp_path / "gz", {"1.gz": gzip.compress(b"hello"), "2.gz": gzip.compress(b"four")})
    request = shell("cat $D/t_0 >$M/pipe; cp $D/f/1.gz $M", inputs={"t": packed, "f": packed})
    request["InputDataConfig"][0].update(
        InputMode="Pipe", CompressionType="Gzip", RecordWrapperType="RecordIO"
    )
    request["InputDataConfig"][1].update(CompressionType="Gzip")
    seen = files_in(run_job(request).model_path)
    assert seen["pipe"] == record(b"hello") + record(b"four")
    assert gzip.decompress(seen["1.gz"].encode("latin-1")) == b"hello"


def test_an_augmented_manifest_streams_each_attribute(shell, data, tmp_path):
    lines = [{"source-ref": f"file://{data}/b", "label": 3, "other": 0}]
    manifest = write_files(tmp_path, {"m.jsonl": "\r\n".join(map(json.dumps, lines)) + "\r\n"}) / "m.jsonl"
    request = shell("cat $D/t_0 >$M/pipe", inputs={"t": manifest}, input_mode="Pipe")
    request["InputDataConfig"][0]["RecordWrapperType"] = "RecordIO"
    source_of(request).update(S3DataType="AugmentedManifestFile", AttributeNames=["source-ref", "label"])
    assert files_in(run_job(request).model_path)["pipe"] == record(b"BB") + record(b"3")


def test_shuffling_differs_by_epoch_and_covers_every_object_once(shell, tmp_path):
    letters = "abcdefghijklmnopqrst"
    folder = write_files(tmp_path / "letters", {letter: letter for letter in letters})
    request = shell(READ_EPOCHS, inputs={"t": folder}, input_mode="Pipe", hosts=2)
    request["InputDataConfig"][0]["ShuffleConfig"] = {"Seed": 7}
    source_of(request)["S3DataDistributionType"] = "ShardedByS3Key"
    seen = files_in(run_job(request).model_path)
    epochs = [seen[f"algo-1.{epoch}"] + seen[f"algo-2.{epoch}"] for epoch in range(3)]
    assert all("".join(sorted(epoch)) == letters for epoch in epochs)
    assert len(set(epochs)) == 3


def test_data_that_cannot_be_streamed_fails_a_job_that_exits_0(shell, tmp_path):
    cut = write_files(tmp_path / "gz", {"1.gz": gzip.compress(b"hello" * 99)[:-9]})
    request = shell("cat $D/t_0 >/dev/null", inputs={"t": cut}, input_mode="Pipe")
    request["InputDataConfig"][0]["CompressionType"] = "Gzip"
    result = run_job(request)
    assert result.status == "Failed"
    assert "1.gz" in result.failure_reason


def test_s3_serves_as_source_code_store_checkpoints_and_output(shell, fake_aws, tmp_path):
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="channels")
    for key, body in {
        "in/a": b"A",
        "in/sub/b": b"B",
        "in/sub/": b"",
        "ck/old": b"O",
        "ck2/no": b"",
        "src": b"S",
    }.items():
        s3.put_object(Bucket="channels", Key=key, Body=body)
    request = shell(
        "cp -r $D/t/. /opt/ml/input/code/* $M; cat $D/p_0 >$M/p; cd /opt/ml/checkpoints; ls >$M/ck; mv old new",
        inputs={"t": "s3://channels/in", "p": "s3://channels/in/"},
        output="s3://channels/out/",
        checkpoints="s3://channels/ck",
        hyperparameters={"sagemaker_submit_directory": "s3://channels/src"},
        name="job",
    )
    request["InputDataConfig"][1]["InputMode"] = "Pipe"
    result = run_job(request)
    assert result.model_uri == "s3://channels/out/job/output/model.tar.gz"
    s3.download_file("channels", "out/job/output/model.tar.gz", str(tmp_path / "model.tar.gz"))
    expected = {"a": "A", "sub/b": "B", "p": "AB", "ck": "old\n", "sourcedir.tar.gz": "S"}
    assert files_in(tmp_path / "model.tar.gz") == expected
    assert [o["Key"] for o in s3.list_objects_v2(Bucket="channels", Prefix="ck/")["Contents"]] == ["ck/new"]

    request = shell("mkdir $M/d; echo w >$M/d/w", output="s3://channels/plain", name="job")
    request["OutputDataConfig"]["CompressionType"] = "NONE"
    run_job(request)
    assert s3.get_object(Bucket="channels", Key="plain/job/output/model/d/w")["Body"].read() == b"w\n"

    with pytest.raises(UsageError, match="no objects under s3://channels/nothing"):
        run_job(shell("", inputs={"t": "s3://channels/nothing"}))
    with pytest.raises(UndecidedError, match="NoSuchBucket"):
        run_job(shell("", output="s3://absent/out"))
