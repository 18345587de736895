"""No job costs the user a file."""

import io

import boto3
import pytest

from support.jobs import files_in, source_of, write_files
from traingate.errors import UsageError
from traingate.jobs import JobOptions, run_job, start_job
from traingate.runner.storage import Storage


def tree(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def stopped(request):
    job = start_job(request)
    assert job.wait_for_log("ready", 120)
    job.stop()
    return job.wait()


@pytest.mark.parametrize("ending", ["time limit", "stop", "hidden failure"])
def test_an_unfinished_job_keeps_the_earlier_model(shell, tmp_path, ending):
    write_files(tmp_path / "out", {"model.tar.gz": "good", "model.tar.gz.previous-1": "older"})
    if ending == "stop":
        result = stopped(shell("echo half >$M/w; trap 'exit 0' TERM; idle"))
    elif ending == "time limit":
        result = run_job(shell("echo half >$M/w; idle", max_seconds=3))
    else:
        result = run_job(shell("echo half >$M/w; echo no data >/opt/ml/output/failure"))
    assert files_in(tmp_path / "out/model.tar.gz") == {"w": "half\n"}
    assert [(tmp_path / f"out/model.tar.gz.previous-{n}").read_text() for n in (1, 2)] == ["older", "good"]
    assert "model.tar.gz.previous-2" in result.explain()


def test_an_unfinished_job_keeps_the_earlier_model_on_s3(shell, fake_aws):
    boto3.client("s3").create_bucket(Bucket="earlier")
    model = "s3://earlier/out/job/output/model.tar.gz"
    Storage().upload(io.BytesIO(b"good"), model)
    result = stopped(shell("echo half >$M/w; idle", output="s3://earlier/out", name="job"))
    assert result.model_uri == model.replace("model.", "model.unfinished.")
    assert Storage().exists(result.model_uri)
    with Storage().open(model) as stream:
        assert stream.read() == b"good"


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("rm -r *", {}),
        ("rm pretrained/a", {"pretrained/sub/b": "B", "file": "A"}),
        (
            "printf N | tee pretrained/{a,new} file",
            {"pretrained/sub/b": "B"} | dict.fromkeys(["pretrained/a", "pretrained/new", "file"], "N"),
        ),
        ("rm -r *; printf N >pretrained", {"pretrained": "N"}),
    ],
)
def test_checkpoints_are_never_changed_through_a_link(run_shell, tmp_path, script, left):
    precious = write_files(tmp_path / "precious", {"a": "A", "sub/b": "B"})
    (tmp_path / "ck").mkdir()
    (tmp_path / "ck/pretrained").symlink_to("../precious")
    (tmp_path / "ck/file").symlink_to("../precious/a")
    assert run_shell(f"cd /opt/ml/checkpoints; {script}", checkpoints=tmp_path / "ck").succeeded
    assert tree(precious) == {"a": "A", "sub/b": "B"}
    assert tree(tmp_path / "ck") == left


@pytest.mark.parametrize(
    ("before", "script", "left"),
    [
        ({"last/a": "A", "last/sub/b": "B"}, "printf N >last", {"last": "N"}),
        ({"last": "A"}, "mkdir last; printf N >last/a", {"last/a": "N"}),
    ],
)
def test_a_checkpoint_may_change_between_a_folder_and_a_file(run_shell, tmp_path, before, script, left):
    checkpoints = write_files(tmp_path / "ck", before | {"kept": "K"})
    assert run_shell(f"cd /opt/ml/checkpoints; rm -r last; {script}", checkpoints=checkpoints).succeeded
    assert tree(checkpoints) == left | {"kept": "K"}


def test_a_link_goes_only_if_the_job_changes_what_is_behind_it(run_shell, tmp_path):
    checkpoints = write_files(tmp_path / "ck", {"step-1/w": "1"})
    for name in ("latest", "best"):
        (checkpoints / name).symlink_to("step-1")
    result = run_shell("rm /opt/ml/checkpoints/latest/w", checkpoints=checkpoints)
    assert (tree(checkpoints), (checkpoints / "best").is_symlink()) == ({"step-1/w": "1"}, True)
    assert f"under the link {checkpoints}/latest" in result.explain()


def test_a_log_is_never_written_through_a_link(run_shell, tmp_path):
    write_files(tmp_path, {"notes": "mine", "logs/other": ""})
    (tmp_path / "logs/algo-1.log").symlink_to("../notes")
    run_shell("echo said", {"log_dir": tmp_path / "logs"})
    assert [(tmp_path / name).read_text() for name in ("notes", "logs/algo-1.log")] == ["mine", "said\n"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = ["data/a", "data/sub/b", "out/model.tar.gz", "src/train.py", "logs/algo-1.log", "plain/model/w"]
    folder = write_files(tmp_path / "project", dict.fromkeys(files, "mine"))
    (folder / "alias").symlink_to("data")
    (folder / "links").mkdir()
    (folder / "links/model").symlink_to("../out/model.tar.gz")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    "fields",
    [
        {"inputs": {"t": "data"}, "checkpoints": "data"},
        {"inputs": {"t": "data"}, "checkpoints": "data/sub/"},
        {"inputs": {"t": "data/sub/b"}, "checkpoints": "."},
        {"inputs": {"t": "alias"}, "checkpoints": "out/../data", "input_mode": "Pipe"},
        {"inputs": {"t": "data"}, "checkpoints": "alias", "input_mode": "FastFile"},
        {"inputs": {"t": "out"}, "output": "out"},
        {"inputs": {"t": "out/model.tar.gz"}, "output": "out"},
        {"inputs": {"t": "links"}, "output": "out"},
        {"inputs": {"t": "plain/model"}, "output": "plain"},
        {"inputs": {"t": "logs"}},
        {"script": "src/train.py", "checkpoints": "src"},
    ],
    ids=str,
)
def test_results_may_not_land_on_the_inputs(shell, project, fields):
    request = shell("rm -rf /opt/ml/checkpoints/*; echo w >$M/w", **fields)
    if fields.get("output") == "plain":
        request["OutputDataConfig"]["CompressionType"] = "NONE"
    before = tree(project)
    with pytest.raises(UsageError, match="could replace or delete it"):
        run_job(request, JobOptions(log_dir=project / "logs"))
    assert tree(project) == before


def test_nor_on_what_a_manifest_names_or_on_objects_of_s3(shell, project, fake_aws):
    (project / "manifest").write_text(f'[{{"prefix": "file://{project}/data/"}}, "a"]')
    request = shell("true", inputs={"t": "manifest"}, checkpoints="data")
    source_of(request)["S3DataType"] = "ManifestFile"
    boto3.client("s3").create_bucket(Bucket="overlap")
    Storage().upload(io.BytesIO(b"mine"), "s3://overlap/data/a")
    for refused in (request, shell("true", inputs={"t": "s3://overlap/data"}, checkpoints="s3://overlap")):
        with pytest.raises(UsageError, match="data/a belongs to the channel t"):
            run_job(refused)


@pytest.mark.parametrize(
    "fields",
    [
        {"inputs": {"t": "data"}, "output": "data", "checkpoints": "data/ck"},
        {"inputs": {"t": "data"}, "output": ".", "checkpoints": "data-ck"},
        {"script": "src/train.py", "source_dir": ".", "output": "out", "checkpoints": "plain"},
    ],
    ids=str,
)
def test_results_may_lie_near_the_inputs(run_shell, project, fields):
    assert run_shell("echo w >$M/w", **fields).succeeded
    assert (project / "data/a").read_text() == "mine"


@pytest.mark.parametrize("output", [".", "out"])
def test_a_job_that_empties_its_checkpoints_spares_the_models_among_them(shell, tmp_path, output):
    earlier = {f"{output}/model.tar.gz": "good", f"{output}/model.tar.gz.previous-1": "older"}
    write_files(tmp_path / "ck", earlier | {"step": "1"})
    folders = {"output": tmp_path / "ck" / output, "checkpoints": tmp_path / "ck"}
    assert not run_job(shell("rm -r /opt/ml/checkpoints/*; exit 1", **folders)).succeeded
    assert [(tmp_path / "ck" / name).read_text() for name in earlier] == ["good", "older"]
    assert not (tmp_path / "ck/step").exists()
