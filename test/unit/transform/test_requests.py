"""What is refused, or doubted, before any container starts."""

import json

import boto3
import pytest

from support.jobs import write_files
from support.transforms import transform_request
from traingate.errors import UsageError
from traingate.jobs import JobOptions
from traingate.jobs.hosting.model import model_request
from traingate.jobs.transform.plan import plan_transform

CSV = {"ContentType": "text/csv", "Accept": "text/csv", "SplitType": "Line", "AssembleWith": "Line"}
JSON = {"ContentType": "application/json", "Accept": "application/json"}
JOIN = {"DataProcessing": {"JoinSource": "Input"}}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"in/a": "1"}))

    def plan(source="in", output="out", model=None, log_dir=None, **fields):
        request = transform_request(source, output, **fields)
        return plan_transform(request, model_request("image", model=model), JobOptions(log_dir=log_dir))

    return plan


def filtered(path, **fields):
    return {**fields, "DataProcessing": {"InputFilter": path}}


@pytest.mark.parametrize(
    ("wrong", "right", "complaint"),
    [
        ({"BatchStrategy": "MULTI_RECORD"}, {"BatchStrategy": "MultiRecord"}, "BatchStrategy cannot be"),
        ({"MaxPayloadInMB": 101}, {"MaxPayloadInMB": 100}, "the maximum is 100"),
        (
            {"MaxPayloadInMB": 51, "MaxConcurrentTransforms": 2},
            {"MaxPayloadInMB": 50, "MaxConcurrentTransforms": 2},
            "times MaxPayloadInMB is 102",
        ),
        ({"InstanceCount": 101}, {"InstanceCount": 100}, "InstanceCount is 101"),
        ({"S3DataType": "AugmentedManifestFile"}, {}, "must be S3Prefix or ManifestFile"),
        (
            {"Environment": {f"V{n}": "" for n in range(17)}},
            {"Environment": {f"V{n}": "" for n in range(16)}},
            "Environment has 17 entries",
        ),
        ({"Accept": "text/csv\r"}, {"Accept": "text/csv"}, "printable ASCII"),
        (JOIN, {"DataProcessing": {"JoinSource": "None", "InputFilter": "$"}}, "ContentType must be"),
        (
            CSV | JOIN | {"Accept": "application/json"},
            CSV | JOIN | {"Accept": "text/csv; a=b"},
            "Accept must be",
        ),
        (CSV | JOIN | {"AssembleWith": "None"}, JSON | JOIN, "AssembleWith must be Line"),
        (JSON | JOIN | {"SplitType": "RecordIO"}, JSON | JOIN | {"SplitType": "Line"}, "not RecordIO"),
        (filtered("$.id", **CSV), filtered("$.id", **JSON), "CSV takes only columns by index"),
        (filtered("$[0][1]", **CSV), filtered("$[0,1]", **CSV), "CSV takes only columns by index"),
        (filtered("$..id", **JSON), filtered("", **JSON), r"InputFilter is '\$..id', but"),
        (filtered("$." + "a" * 62, **JSON), filtered("$." + "a" * 61, **JSON), "64 characters"),
        ({"source": "absent"}, {"source": "in/a"}, "does not exist"),
        ({"model": "absent.tar.gz"}, {"model": "in"}, "The model .* does not exist"),
        ({"output": "in/a/out"}, {"output": "new/out"}, "not a folder that this user can write"),
    ],
)
def test_a_wrong_request_is_refused_and_its_neighbour_is_not(plan, wrong, right, complaint):
    with pytest.raises(UsageError, match=complaint):
        plan(**wrong)
    assert [source.key for source in plan(**right).sources] == ["a"]


@pytest.mark.parametrize(
    ("doubtful", "plain", "warning"),
    [
        (filtered("$[1:4]", **CSV), filtered("$[1:]", **CSV), "includes the end of its slice"),
        (filtered("$[0,5:]", **CSV), filtered("$[0,5]", **CSV), "a slice inside a list"),
        (filtered("$.user_id", **JSON), filtered("$.userId", **JSON), "an underscore"),
        ({"DataCaptureConfig": {"DestinationS3Uri": "s3://b/c"}}, {}, "DataCaptureConfig is ignored"),
        ({"InstanceCount": 2}, {}, "Only 1 of the 2 instances had work"),
    ],
)
def test_what_may_go_otherwise_on_the_service_warns(plan, doubtful, plain, warning):
    (found,) = plan(**doubtful).warnings
    assert warning in found
    assert not plan(**plain).warnings


def test_a_folder_without_objects_is_refused(plan, tmp_path):
    (tmp_path / "hollow/inner").mkdir(parents=True)
    with pytest.raises(UsageError, match="there are no objects"):
        plan("hollow")


def test_a_result_may_lie_beside_its_input_but_never_replace_one(plan, tmp_path):
    assert plan("in", "in").sources
    write_files(tmp_path, {"in/a.out": "an input too"})
    assert plan("in/a", "in").sources
    (tmp_path / "alias").symlink_to("in")
    for output in ("in", "alias", "in/../in/"):
        with pytest.raises(UsageError, match=r"a\.out belongs to TransformInput"):
            plan("in", output)


def test_an_input_that_is_a_link_to_a_result_is_refused(plan, tmp_path):
    write_files(tmp_path, {"out/a.out": "1"})
    (tmp_path / "in/b").symlink_to(tmp_path / "out/a.out")
    with pytest.raises(UsageError, match="b belongs to TransformInput"):
        plan()


def test_the_model_is_an_input_too_and_the_log_is_an_output(plan, tmp_path):
    write_files(tmp_path, {"model/a.out": "a program", "in/algo-1.log": "data"})
    with pytest.raises(UsageError, match="belongs to the model"):
        plan(output="model", model="model")
    with pytest.raises(UsageError, match="the log could replace"):
        plan(log_dir=tmp_path / "in")


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"in/a.out/b": ""}, "both a file and a folder"),
        ({"out/a.out/kept": ""}, "is a folder, where a result would go"),
        ({"in/x/b": "", "out/x": ""}, "out/x is not a folder"),
        ({"in/" + "n" * 252: ""}, "too long"),
    ],
)
def test_a_result_that_has_no_place_is_refused(plan, tmp_path, files, complaint):
    write_files(tmp_path, files)
    with pytest.raises(UsageError, match=complaint):
        plan()


def test_a_manifest_may_repeat_an_object_but_not_a_key(plan, tmp_path):
    entries = [{"prefix": f"file://{tmp_path}/in/"}, "a", "a"]
    other = [{"prefix": f"file://{tmp_path}/other/"}, "a"]
    write_files(tmp_path, {"same": json.dumps(entries), "two": json.dumps(entries + other), "other/a": ""})
    assert len(plan("same", S3DataType="ManifestFile").sources) == 1
    with pytest.raises(UsageError, match=r"would both give a\.out"):
        plan("two", S3DataType="ManifestFile")


def test_an_s3_prefix_keeps_nested_keys_and_guards_its_objects(plan, fake_aws):
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="planned")
    for key in ("in/x/a", "in/x/a.out", "in/folder/"):
        s3.put_object(Bucket="planned", Key=key, Body=b"")
    planned = plan("s3://planned/in", "s3://planned/out/")
    assert list(map(planned.outputs.uri_of, planned.sources)) == [
        "s3://planned/out/x/a.out",
        "s3://planned/out/x/a.out.out",
    ]
    with pytest.raises(UsageError, match=r"in/x/a\.out belongs to TransformInput"):
        plan("s3://planned/in", "s3://planned/in")
