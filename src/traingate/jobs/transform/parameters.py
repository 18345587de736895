"""How to batch: the request outranks the container's /execution-parameters, which outranks the defaults."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from traingate.text import shortened

MAX_PAYLOAD_MB = 100
MAX_CONCURRENCY = 100
CONTAINER_SPELLING = {"SingleRecord": "SINGLE_RECORD", "MultiRecord": "MULTI_RECORD"}
_STRATEGIES = {spelt: name for name in CONTAINER_SPELLING for spelt in (name, CONTAINER_SPELLING[name])}
_DEFAULTS: dict[str, Any] = {
    "MaxConcurrentTransforms": 1,
    "BatchStrategy": "MultiRecord",
    "MaxPayloadInMB": 6,
}
_ALLOWED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "MaxConcurrentTransforms": (lambda value: type(value) is int and value > 0, "a whole number above 0"),
    "BatchStrategy": (lambda value: str(value) in _STRATEGIES, "MULTI_RECORD or SINGLE_RECORD"),
    "MaxPayloadInMB": (
        lambda value: type(value) is int and 0 <= value <= MAX_PAYLOAD_MB,
        f"a whole number from 0 to {MAX_PAYLOAD_MB}",
    ),
}


@dataclass(frozen=True)
class Parameters:
    concurrency: int
    single_record: bool
    payload_mb: int


def requested(request: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: request[name] for name in _DEFAULTS if name in request}
    if given.get("MaxConcurrentTransforms") == 0:  # The API's way to leave it unset.
        del given["MaxConcurrentTransforms"]
    return given


def batch_variables(request: Mapping[str, Any]) -> dict[str, str]:
    names = {
        "MaxConcurrentTransforms": "SAGEMAKER_MAX_CONCURRENT_TRANSFORMS",
        "BatchStrategy": "SAGEMAKER_BATCH_STRATEGY",
        "MaxPayloadInMB": "SAGEMAKER_MAX_PAYLOAD_IN_MB",
    }
    given = {
        names[name]: CONTAINER_SPELLING.get(value, str(value)) for name, value in requested(request).items()
    }
    return {"SAGEMAKER_BATCH": "true", **given}


def settle(request: Mapping[str, Any], answer: bytes | None, warn: Callable[[str], None]) -> Parameters:
    """`answer` is the body of a 200 from /execution-parameters. What is wrong in it is passed over."""
    given = requested(request)
    chosen = _DEFAULTS | (_offered(answer, warn) if answer is not None else {}) | given
    concurrency, payload = chosen["MaxConcurrentTransforms"], chosen["MaxPayloadInMB"]
    if "MaxConcurrentTransforms" in given and concurrency * payload > MAX_PAYLOAD_MB:
        warn(
            f"MaxConcurrentTransforms ({concurrency}) times the payload limit ({payload} MB) is over "
            f"{MAX_PAYLOAD_MB} MB, which SageMaker may refuse. Set a lower MaxPayloadInMB."
        )
    if concurrency > MAX_CONCURRENCY:
        warn(f"traingate sends an instance {MAX_CONCURRENCY} requests at a time, not {concurrency}.")
    single_record = _STRATEGIES[chosen["BatchStrategy"]] == "SingleRecord"
    return Parameters(min(concurrency, MAX_CONCURRENCY), single_record, payload)


def _offered(answer: bytes, warn: Callable[[str], None]) -> dict[str, Any]:
    try:
        fields = json.loads(answer)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        if answer.strip():
            text = shortened(answer.decode(errors="replace"), 80)
            warn(f"/execution-parameters gave {text!r}, which is no JSON object and was ignored.")
        return {}
    usable = {}
    for name, (allows, wording) in _ALLOWED.items():
        if allows(fields.get(name)):
            usable[name] = fields[name]
        elif name in fields:
            value = shortened(json.dumps(fields[name]), 40)
            warn(f"/execution-parameters gave {name} as {value}, which was ignored. It must be {wording}.")
    return usable
