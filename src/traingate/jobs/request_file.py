"""Read the JSON that `aws sagemaker create-training-job --cli-input-json` takes."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from traingate.errors import UsageError
from traingate.files import read_limited
from traingate.jobs.names import Request

MAX_REQUEST_BYTES = 8 * 2**20
MAX_NESTING = 32
_REMEDY = "Give the JSON of `aws sagemaker create-training-job --cli-input-json`."


def read_request(location: str) -> Request:
    path = Path(location.removeprefix("file://"))
    data = read_limited(path, MAX_REQUEST_BYTES, f"the request {path}", _REMEDY)
    too_deep = UsageError(f"The request {path} is nested over {MAX_NESTING} levels deep.", _REMEDY)
    try:
        request = json.loads(data, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise UsageError(f"The request {path} is not valid JSON: {error}.", _REMEDY) from error
    except RecursionError:
        raise too_deep from None
    if not isinstance(request, dict):
        raise UsageError(f"The request {path} is not a JSON object.", _REMEDY)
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
