"""Refuse what the service would refuse. Types and limits come from botocore's model of its API."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import regex

from traingate.errors import UsageError
from traingate.jobs.service_model import Shapes, service_shapes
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
# The models' patterns are Java's. Only recent releases of `regex` know \z, and none knows surrogate pairs.
_FROM_JAVA = {r"\z": r"\Z", r"\uD800\uDC00-\uDBFF\uDFFF": r"\U00010000-\U0010FFFF"}


def validate(
    request: Mapping[str, Any],
    operation: str,
    rules: Callable[[Mapping[str, Any]], Iterable[str]] = lambda _: (),
    *,
    shapes: Shapes | None = None,
) -> None:
    """`rules` yields what is wrong across the fields of a request that has the right shape."""
    shapes = shapes or service_shapes()
    problems = list(_shape_problems(shapes, request, _shape_of(shapes, operation, "Request", "Input"), ""))
    if problems := problems or list(rules(request)):
        raise UsageError(
            "SageMaker would refuse this request:\n"
            + "\n".join(f"  {p}" for p in problems[:_PROBLEMS_SHOWN]),
            f"Correct these fields; the {operation} API reference describes each. "
            "A field or value that is newer than your botocore needs `pip install --upgrade boto3`.",
        )


def echoed(request: Mapping[str, Any], operation: str) -> dict[str, Any]:
    """The request's fields that a description, such as DescribeTrainingJob's, repeats."""
    members = service_shapes()[_shape_of(service_shapes(), operation, "Response", "Output")]["members"]
    return {field: copy.deepcopy(value) for field, value in request.items() if field in members}


def _shape_of(shapes: Shapes, operation: str, *endings: str) -> str:
    return next(operation + ending for ending in endings if operation + ending in shapes)


def _shape_problems(shapes: Shapes, value: Any, shape_name: str, field: str) -> Iterator[str]:
    shape = shapes[shape_name]
    kind = shape["type"]
    if kind not in _PYTHON_TYPES:
        return
    expected, wording = _PYTHON_TYPES[kind]
    if not isinstance(value, expected) or (isinstance(value, bool) and kind != "boolean"):
        yield f"{field} must be {wording}, not {_brief(value)}."
    elif kind == "structure":
        yield from _structure_problems(shapes, value, shape, field)
    elif kind == "string":
        yield from _string_problems(value, shape, field)
    elif kind in ("integer", "long"):
        yield from _range_problems(value, shape, f"{field} is {value}")
    elif kind in ("list", "map"):
        yield from _collection_problems(shapes, value, shape, field)


def _structure_problems(shapes: Shapes, value: Any, shape: Mapping[str, Any], field: str) -> Iterator[str]:
    prefix = f"{field}." if field else ""
    for name, member in value.items():
        if name in shape["members"]:
            yield from _shape_problems(shapes, member, shape["members"][name]["shape"], prefix + name)
        else:
            yield f"{prefix}{name} is not a field. {did_you_mean(str(name), shape['members'])}".rstrip()
    yield from (f"{prefix}{name} is missing." for name in shape.get("required", ()) if name not in value)


def _collection_problems(shapes: Shapes, value: Any, shape: Mapping[str, Any], field: str) -> Iterator[str]:
    if too_many := list(_range_problems(len(value), shape, f"{field} has {len(value)} entries")):
        yield from too_many
    elif shape["type"] == "list":
        for index, item in enumerate(value):
            yield from _shape_problems(shapes, item, shape["member"]["shape"], f"{field}[{index}]")
    else:
        for key, item in value.items():
            yield from _shape_problems(shapes, key, shape["key"]["shape"], f"The {field} key {_brief(key)}")
            yield from _shape_problems(shapes, item, shape["value"]["shape"], f"{field}[{_brief(key)}]")


def _string_problems(value: Any, shape: Mapping[str, Any], field: str) -> Iterator[str]:
    pattern, choices = shape.get("pattern", ""), shape.get("enum")
    is_location = pattern.removeprefix("^").startswith("(https|s3)://")  # Older models anchor patterns.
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
    elif pattern and not _matches(pattern, value):
        if is_location:
            yield f"{field} is {_brief(value)}; it must begin with s3:// or file://."
        elif "\n" in value:
            yield f"{field} holds a line break."
        else:
            yield f"{field} is {_brief(value)}; it must match {pattern}."


def _matches(pattern: str, value: str) -> bool:
    for java, python in _FROM_JAVA.items():
        pattern = pattern.replace(java, python)
    return regex.fullmatch(pattern, value) is not None


def _range_problems(amount: Any, shape: Mapping[str, Any], subject: str) -> Iterator[str]:
    if amount < shape.get("min", amount):
        yield f"{subject}; the minimum is {shape['min']}."
    if amount > shape.get("max", amount):
        yield f"{subject}; the maximum is {shape['max']}."


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
