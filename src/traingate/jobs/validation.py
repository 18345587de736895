"""Refuse what the service would refuse. Types and limits come from botocore's model of its API."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import regex

from traingate.errors import UsageError
from traingate.text import did_you_mean

LOCAL_INSTANCE_TYPES = {"local": "ml.m5.xlarge", "local_gpu": "ml.g4dn.xlarge"}
"""What each of the SDK's local instance types is called inside a container."""

_PYTHON_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    "structure": (Mapping, "an object"),
    "map": (Mapping, "an object"),
    "list": ((list, tuple), "a list"),
    "string": (str, "a string"),
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "long": (int, "a whole number"),
}
_PROBLEMS_SHOWN = 10


@functools.cache
def service_shapes() -> Mapping[str, Any]:
    from botocore.loaders import Loader

    shapes: Mapping[str, Any] = Loader().load_data("sagemaker/2017-07-24/service-2")["shapes"]
    return shapes


def validate_request(request: Mapping[str, Any]) -> None:
    problems = list(_shape_problems(request, "CreateTrainingJobRequest", "")) or list(_rule_problems(request))
    if problems:
        raise UsageError(
            "SageMaker would refuse this request:\n"
            + "\n".join(f"  {p}" for p in problems[:_PROBLEMS_SHOWN]),
            "Correct these fields; the CreateTrainingJob API reference describes each.",
        )


def _shape_problems(value: Any, shape_name: str, field: str) -> Iterator[str]:
    shape = service_shapes()[shape_name]
    kind = shape["type"]
    if kind not in _PYTHON_TYPES:
        return
    expected, wording = _PYTHON_TYPES[kind]
    if not isinstance(value, expected) or (isinstance(value, bool) and kind != "boolean"):
        yield f"{field} must be {wording}, not {_brief(value)}."
    elif kind == "structure":
        yield from _structure_problems(value, shape, field)
    elif kind == "string":
        yield from _string_problems(value, shape, field)
    elif kind in ("integer", "long"):
        yield from _range_problems(value, shape, f"{field} is {value}")
    elif kind in ("list", "map"):
        yield from _collection_problems(value, shape, field)


def _structure_problems(value: Any, shape: Mapping[str, Any], field: str) -> Iterator[str]:
    prefix = f"{field}." if field else ""
    for name, member in value.items():
        if name in shape["members"]:
            yield from _shape_problems(member, shape["members"][name]["shape"], prefix + name)
        else:
            yield f"{prefix}{name} is not a field. {did_you_mean(str(name), shape['members'])}".rstrip()
    yield from (f"{prefix}{name} is missing." for name in shape.get("required", ()) if name not in value)


def _collection_problems(value: Any, shape: Mapping[str, Any], field: str) -> Iterator[str]:
    if too_many := list(_range_problems(len(value), shape, f"{field} has {len(value)} entries")):
        yield from too_many
    elif shape["type"] == "list":
        for index, item in enumerate(value):
            yield from _shape_problems(item, shape["member"]["shape"], f"{field}[{index}]")
    else:
        for key, item in value.items():
            yield from _shape_problems(key, shape["key"]["shape"], f"The {field} key {_brief(key)}")
            yield from _shape_problems(item, shape["value"]["shape"], f"{field}[{_brief(key)}]")


def _string_problems(value: Any, shape: Mapping[str, Any], field: str) -> Iterator[str]:
    pattern, choices = shape.get("pattern", ""), shape.get("enum")
    is_location = pattern.startswith("(https|s3)://")
    is_local_instance = field.endswith("InstanceType") and value in LOCAL_INSTANCE_TYPES
    if "\0" in value:
        yield f"{field} holds a NUL character."
    elif (is_location and value.startswith("file://")) or is_local_instance:
        return
    elif choices and value not in choices:
        hint = f"Use one of {', '.join(choices)}." if len(choices) < 8 else did_you_mean(value, choices)
        yield f"{field} cannot be {_brief(value)}. {hint}".rstrip()
    elif too_long := list(_range_problems(len(value), shape, f"{field} has {len(value)} characters")):
        yield from too_long
    elif pattern and not regex.fullmatch(pattern, value):
        if is_location:
            yield f"{field} is {_brief(value)}; it must begin with s3:// or file://."
        elif "\n" in value:
            yield f"{field} holds a line break."
        else:
            yield f"{field} is {_brief(value)}; it must match {pattern}."


def _range_problems(amount: Any, shape: Mapping[str, Any], subject: str) -> Iterator[str]:
    if amount < shape.get("min", amount):
        yield f"{subject}; the minimum is {shape['min']}."
    if amount > shape.get("max", amount):
        yield f"{subject}; the maximum is {shape['max']}."


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _rule_problems(request: Mapping[str, Any]) -> Iterator[str]:
    """The rules that span fields, which the API's model states only in prose."""
    algorithm = request.get("AlgorithmSpecification", {})
    if not algorithm.get("TrainingImage"):
        yield "AlgorithmSpecification.TrainingImage is missing."
        return
    for index, metric in enumerate(algorithm.get("MetricDefinitions", ())):
        try:
            regex.compile(metric["Regex"])
        except regex.error as error:
            yield f"AlgorithmSpecification.MetricDefinitions[{index}].Regex is invalid: {error}."
    yield from _resource_problems(request["ResourceConfig"])
    yield from _channel_problems(request)
    yield from _stopping_problems(request)
    for section in ("CheckpointConfig", "TensorBoardOutputConfig"):
        path = PurePosixPath(request.get(section, {}).get("LocalPath", "/opt/ml/checkpoints"))
        if not path.is_absolute() or ".." in path.parts or PurePosixPath("/opt/ml").is_relative_to(path):
            yield f"{section}.LocalPath must be an absolute path to a folder of its own, not {str(path)!r}."


def _resource_problems(resources: Mapping[str, Any]) -> Iterator[str]:
    groups = resources.get("InstanceGroups")
    if groups and (resources.get("InstanceType") or resources.get("InstanceCount")):
        yield "ResourceConfig.InstanceGroups cannot be combined with InstanceType or InstanceCount."
    for index, group in enumerate(groups or [resources]):
        field = f"ResourceConfig.InstanceGroups[{index}]" if groups else "ResourceConfig"
        if "InstanceType" not in group:
            yield f"{field}.InstanceType is missing."
        if group.get("InstanceCount", 0) < 1:
            yield f"{field}.InstanceCount must be at least 1."
    for name in _repeated([group["InstanceGroupName"] for group in groups or ()]):
        yield f"ResourceConfig.InstanceGroups has more than one InstanceGroupName {name!r}."


def _channel_problems(request: Mapping[str, Any]) -> Iterator[str]:
    channels = request.get("InputDataConfig", ())
    groups = {group["InstanceGroupName"] for group in request["ResourceConfig"].get("InstanceGroups", ())}
    for name in _repeated([channel["ChannelName"] for channel in channels]):
        yield f"InputDataConfig has more than one ChannelName {name!r}."
    for index, channel in enumerate(channels):
        field = f"InputDataConfig[{index}]"
        mode = channel.get("InputMode", request["AlgorithmSpecification"]["TrainingInputMode"])
        source = channel["DataSource"].get("S3DataSource", {})
        if channel["ChannelName"] in (".", ".."):
            yield f"{field}.ChannelName cannot name a folder."
        if len(channel["DataSource"]) != 1:
            yield f"{field}.DataSource must hold exactly one source."
        if mode == "FastFile" and source.get("S3DataType", "S3Prefix") != "S3Prefix":
            yield f"{field}.DataSource.S3DataSource.S3DataType must be S3Prefix in FastFile mode."
        if source.get("S3DataType") == "AugmentedManifestFile" and not source.get("AttributeNames"):
            yield f"{field}.DataSource.S3DataSource.AttributeNames is needed for an augmented manifest."
        for name in set(source.get("InstanceGroupNames", ())) - groups:
            yield f"{field}.DataSource.S3DataSource.InstanceGroupNames names {name!r}, which is not a group."


def _stopping_problems(request: Mapping[str, Any]) -> Iterator[str]:
    runtime = request["StoppingCondition"]["MaxRuntimeInSeconds"]
    wait = request["StoppingCondition"].get("MaxWaitTimeInSeconds")
    if runtime > 28 * 24 * 60 * 60:
        yield f"StoppingCondition.MaxRuntimeInSeconds is {runtime}; the maximum is 28 days."
    if request.get("EnableManagedSpotTraining") and (wait or 0) < runtime:
        yield f"StoppingCondition.MaxWaitTimeInSeconds must be at least {runtime} (the run time) for spot."
    if wait is not None and not request.get("EnableManagedSpotTraining"):
        yield "StoppingCondition.MaxWaitTimeInSeconds needs EnableManagedSpotTraining."


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
