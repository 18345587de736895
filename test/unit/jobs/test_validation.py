"""Requests that the service would refuse."""

import contextlib
import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processing import processing_request
from traingate.errors import UsageError
from traingate.jobs import build_request
from traingate.jobs.processing.request import checked_request
from traingate.jobs.request_file import read_request
from traingate.jobs.service_model import runtime_shapes, service_shapes
from traingate.jobs.training.request import channel_request, with_defaults
from traingate.jobs.training.rules import validate_request
from traingate.jobs.validation import validate
from traingate.runner.manifests import read_manifest
from traingate.runner.storage import Storage

GROUP = {"InstanceGroupName": "g", "InstanceType": "ml.m5.large", "InstanceCount": 1}
CHANNEL = channel_request("a", "s3://b/k")
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize(
    "fields",
    [{"output": ""}, {"checkpoints": ""}, {"inputs": {"a": ""}}, {"script": "setup.py", "source_dir": ""}],
)
def test_an_empty_location_is_not_the_working_directory(fields):
    with pytest.raises(UsageError, match="A location is empty"):
        build_request("image", **{"output": "/out", **fields})


def test_a_bare_file_scheme_is_no_destination():
    with pytest.raises(UsageError, match="S3Uri names no folder"):
        Storage().require_writable("file://", "CheckpointConfig.S3Uri")


def changed(path, value):
    request = build_request("image", output="/out", inputs={"a": "/data"})
    *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
    place = request
    for step in parents:
        place = place[step]
    place[last] = value
    return request


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("HyperParameters", {str(n): "" for n in range(101)}, "HyperParameters has 101 entries"),
        ("HyperParameters", {"k" * 257: ""}, "has 257 characters; the maximum is 256"),
        ("HyperParameters", {"k": "v" * 2501}, "HyperParameters['k'] has 2501 characters"),
        ("HyperParameters", {"k": 1}, "HyperParameters['k'] must be a string"),
        ("HyperParameters", {"k": "a\nb"}, "holds a line break"),
        ("Environment", {"1A": ""}, "The Environment key '1A'"),
        ("Environment", {"A": "v" * 513}, "Environment['A'] has 513 characters"),
        ("TrainingJobName", "a_b", "TrainingJobName is 'a_b'"),
        ("TrainingJobName", "a" * 64, "TrainingJobName has 64 characters"),
        ("InputDataConfig", [CHANNEL] * 21, "InputDataConfig has 21 entries"),
        ("InputDataConfig", [CHANNEL] * 2, "more than one ChannelName 'a'"),
        ("InputDataConfig.0.ChannelName", "..", "cannot name a folder"),
        ("InputDataConfig.0.InputMode", "pipe", "Use one of Pipe, File, FastFile"),
        ("InputDataConfig.0.DataSource.S3DataSource.InstanceGroupNames", ["x"], "which is not a group"),
        ("AlgorithmSpecification.ContainerArguments", [], "ContainerArguments has 0 entries"),
        ("AlgorithmSpecification.ContainerEntrypoint", ["x" * 257], "ContainerEntrypoint[0] has 257"),
        ("AlgorithmSpecification.MetricDefinitions", [{"Name": "m", "Regex": "a"}] * 41, "has 41 entries"),
        ("AlgorithmSpecification.MetricDefinitions", [{"Name": "m", "Regex": "("}], "[0].Regex is invalid"),
        ("ResourceConfig", {"InstanceGroups": [GROUP] * 6}, "InstanceGroups has 6 entries"),
        ("ResourceConfig.InstanceGroups", [GROUP], "cannot be combined"),
        ("ResourceConfig.InstanceType", "ml.m5.larg", "Did you mean ml.m5.large?"),
        ("ResourceConfig.InstanceCount", True, "must be a whole number"),
        ("StoppingCondition.MaxRuntimeInSeconds", 29 * 86400, "the maximum is 28 days"),
        ("EnableManagedSpotTraining", True, "MaxWaitTimeInSeconds must be at least 86400"),
        ("StoppingCondition.MaxWaitTimeInSeconds", 90000, "needs EnableManagedSpotTraining"),
        ("OutputDataConfig.S3OutputPath", "/plain/path", "must begin with s3:// or file://"),
        ("CheckpointConfig", {"S3Uri": "file:///c", "LocalPath": "/opt/ml"}, "LocalPath must be"),
        ("Hyperparameters", {}, "Did you mean HyperParameters?"),
    ],
)
def test_the_field_is_named(path, value, message):
    with pytest.raises(UsageError) as refusal:
        validate_request(changed(path, value))
    assert message in refusal.value.problem


@pytest.mark.parametrize("pattern", ["(https|s3)://([^/]+)/?(.*)", "^(https|s3)://([^/]+)/?(.*)$"])
def test_a_local_location_is_accepted_with_old_and_new_models(pattern):
    shapes = copy.copy(service_shapes())
    shapes["S3Uri"] = shapes["S3Uri"] | {"pattern": pattern}
    assert validate(build_request("image", output="/out"), "CreateTrainingJob", shapes=shapes) is None
    with pytest.raises(UsageError, match="must begin with s3:// or file://"):
        validate(changed("OutputDataConfig.S3OutputPath", "/out"), "CreateTrainingJob", shapes=shapes)


def test_patterns_in_javas_spelling_are_understood():
    invocation = {"EndpointName": "e", "Body": b""}
    assert validate(invocation | {"InferenceId": "a b"}, "InvokeEndpoint", shapes=runtime_shapes()) is None
    with pytest.raises(UsageError, match="line break"):
        validate(invocation | {"InferenceId": "a\n"}, "InvokeEndpoint", shapes=runtime_shapes())
    query = {"Catalog": "\N{GRINNING FACE}", "Database": "d", "QueryString": "q", "OutputFormat": "JSON"}
    dataset = {"AthenaDatasetDefinition": query | {"OutputS3Uri": "s3://b/k"}}
    inputs = {"ProcessingInputs": [{"InputName": "rows", "DatasetDefinition": dataset}]}
    with pytest.raises(UsageError, match="exists only on AWS"):
        checked_request(processing_request("image", "true") | inputs)


def test_values_at_the_limits_are_accepted():
    assert (
        validate_request(changed("HyperParameters", {f"{n:k>256}": "é" * 2500 for n in range(100)})) is None
    )


@given(st.sampled_from(sorted(service_shapes()["CreateTrainingJobRequest"]["members"])), JSON_VALUES)
def test_any_json_is_accepted_or_refused_but_never_crashes(field, value):
    with contextlib.suppress(UsageError):
        assert validate_request(with_defaults(changed(field, value))) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a JSON object"),
        ('{"a": 1, "a": 2}', "appears twice"),
        ("[" * 100_000, "nested over 32"),
        ('{"a":' * 40 + "1" + "}" * 40, "nested over 32"),
        (" " * 9_000_000, "over 8 MiB"),
    ],
    ids=range(6),
)
def test_bad_request_files(tmp_path, text, message):
    (tmp_path / "job.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_request(str(tmp_path / "job.json"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"prefix": "s3://b/"}, "is not a list"),
        (["key"], "no prefix"),
        ([{"prefix": "s3://b/"}, "../up"], "no path within a folder"),
        ([{"prefix": "file:///nowhere/"}, "key"], "does not exist"),
    ],
)
def test_bad_manifests(tmp_path, entries, message):
    (tmp_path / "manifest").write_text(json.dumps(entries))
    with pytest.raises(UsageError, match=message):
        read_manifest(Storage(), f"file://{tmp_path}/manifest")
