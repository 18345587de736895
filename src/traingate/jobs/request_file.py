"""Read the JSON that `aws sagemaker create-training-job --cli-input-json` and its kin take."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from traingate.errors import UsageError
from traingate.files import read_limited
from traingate.jobs.names import Request

MAX_REQUEST_BYTES = 8 * 2**20
MAX_NESTING = 32
_KINDS = {"processing": ("Processing", "AppSpecification"), "transform": ("Transform", "ModelName")}


def kind_of(request: Request) -> str:
    """Any one of its own fields tells, so that a request with a mistake is refused as what it was meant to be."""
    if "AlgorithmSpecification" in request:
        return "training"
    return next(
        (kind for kind, starts in _KINDS.items() if any(key.startswith(starts) for key in request)),
        "training",
    )


def read_request(location: str, command: str = "create-training-job") -> Request:
    others = ", or that of a processing or transform job" if command == "create-training-job" else ""
    remedy = f"Give the JSON of `aws sagemaker {command} --cli-input-json`{others}."
    path = Path(location.removeprefix("file://"))
    data = read_limited(path, MAX_REQUEST_BYTES, f"the request {path}", remedy)
    too_deep = UsageError(f"The request {path} is nested over {MAX_NESTING} levels deep.", remedy)
    try:
        request = json.loads(data, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise UsageError(f"The request {path} is not valid JSON: {error}.", remedy) from error
    except RecursionError:
        raise too_deep from None
    if not isinstance(request, dict):
        raise UsageError(f"The request {path} is not a JSON object.", remedy)
    if _deeper_than(request, MAX_NESTING):
        raise too_deep
    return request


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} appears twice in one object")
    return dict(pairs)


def _deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children)
