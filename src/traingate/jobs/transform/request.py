"""Fill in and check a CreateTransformJob request."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from traingate.jobs.names import Request, unique_name
from traingate.jobs.transform.formats import CSV, JSON, JSON_LINES, media_type
from traingate.jobs.transform.jsonpath import Indexes, JsonPath, Names, PathError
from traingate.jobs.transform.parameters import MAX_PAYLOAD_MB
from traingate.jobs.validation import validate

_MAX_INSTANCES = 100
_FILTERS = ("InputFilter", "OutputFilter")


def checked_request(request: Mapping[str, Any], model: Mapping[str, Any]) -> Request:
    """Return a copy with the names and the one instance that a local request may leave out."""
    filled = copy.deepcopy(dict(request))
    filled.setdefault("TransformJobName", unique_name())
    filled.setdefault("ModelName", model.get("ModelName", "model"))
    filled.setdefault("TransformResources", {"InstanceType": "local", "InstanceCount": 1})
    validate(filled, "CreateTransformJob", _rule_problems)
    return filled


def _rule_problems(request: Mapping[str, Any]) -> Iterator[str]:
    """The rules that the API's model states only in prose."""
    payload, concurrency = request.get("MaxPayloadInMB", 0), request.get("MaxConcurrentTransforms", 0)
    if payload > MAX_PAYLOAD_MB:
        yield f"MaxPayloadInMB is {payload}; the maximum is {MAX_PAYLOAD_MB}, and 0 means no limit."
    elif payload * concurrency > MAX_PAYLOAD_MB:
        yield (
            f"MaxConcurrentTransforms times MaxPayloadInMB is {payload * concurrency}; "
            f"the maximum is {MAX_PAYLOAD_MB}."
        )
    if (count := request["TransformResources"]["InstanceCount"]) > _MAX_INSTANCES:
        yield f"TransformResources.InstanceCount is {count}; the maximum is {_MAX_INSTANCES}."
    kind = request["TransformInput"]["DataSource"]["S3DataSource"]["S3DataType"]
    if kind not in ("S3Prefix", "ManifestFile"):
        yield f"TransformInput.DataSource.S3DataSource.S3DataType must be S3Prefix or ManifestFile, not {kind}."
    for section, field in (("TransformInput", "ContentType"), ("TransformOutput", "Accept")):
        header = request[section].get(field, "")
        if not (header.isascii() and header.isprintable()):
            yield f"{section}.{field} is sent as a header, so it must be printable ASCII."
    yield from _data_processing_problems(request)


def _data_processing_problems(request: Mapping[str, Any]) -> Iterator[str]:
    settings, source, output = (
        request.get(name, {}) for name in ("DataProcessing", "TransformInput", "TransformOutput")
    )
    if settings.get("JoinSource") != "Input" and all(
        settings.get(name, "") in ("", "$") for name in _FILTERS
    ):
        return
    content_type, split = media_type(source.get("ContentType", "")), source.get("SplitType", "None")
    if content_type not in (CSV, JSON, JSON_LINES):
        yield f"With DataProcessing, TransformInput.ContentType must be {CSV}, {JSON} or {JSON_LINES}."
    elif media_type(output.get("Accept", "")) != content_type:
        yield f"With DataProcessing, TransformOutput.Accept must be {content_type}, like the ContentType."
    if content_type == CSV and (split, output.get("AssembleWith")) != ("Line", "Line"):
        yield "With DataProcessing on CSV, TransformInput.SplitType and TransformOutput.AssembleWith must be Line."
    elif split not in ("None", "Line"):
        yield f"With DataProcessing, TransformInput.SplitType must be Line or None, not {split}."
    for name in _FILTERS:
        try:
            path = JsonPath(settings.get(name) or "$")
        except PathError as error:
            yield f"DataProcessing.{name} is {settings[name]!r}, but {error}."
            continue
        if content_type == CSV and (len(path.steps) > 1 or any(isinstance(s, Names) for s in path.steps)):
            yield f"DataProcessing.{name} is {path.text!r}, but CSV takes only columns by index, as in $[1:]."


def doubts_about(request: Mapping[str, Any]) -> Iterator[str]:
    """What in a valid request may go another way on the service."""
    if "DataCaptureConfig" in request:
        yield "DataCaptureConfig is ignored: nothing is captured, and no inference id is added."
    for name in _FILTERS:
        path = JsonPath(request.get("DataProcessing", {}).get(name) or "$")
        lists = [step.parts for step in path.steps if isinstance(step, Indexes)]
        slices = [(part, len(parts)) for parts in lists for part in parts if isinstance(part, tuple)]
        if any(last is not None for (_, last), _ in slices):
            yield (
                f"{name} {path.text} includes the end of its slice, as AWS's guide says, though standard "
                "JSONPath does not. A list of indexes leaves no doubt."
            )
        if any(parts > 1 for _, parts in slices):
            yield f"{name} {path.text} has a slice inside a list, which SageMaker has been reported to refuse."
        if "_" in path.text:
            yield f"{name} {path.text} has an underscore, which SageMaker has been reported to refuse."
