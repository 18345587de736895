"""Signs that an answer with status 200 is not a prediction. None is sure, so each only warns."""

import json
import math
import re
from typing import Any

_LIKE_AN_ERROR = re.compile(
    r"""Traceback \(most recent call last\)|\A\s*[\w.]*(Error|Exception|error|ERROR): """
    r"""|\A\s*\{\s*"(error|exception)(_?[Mm]essage)?"\s*:\s*("[^"]|\{|true)|"status"\s*:\s*"(error|failed)\""""
    r"""|"(success|ok)"\s*:\s*false|"(predictions?|outputs?|results?)"\s*:\s*null"""
    r"""|\A.{0,80}(?i:only supports|unsupported (media|content)|is not supported|invalid (input|request))"""
)
_NOT_A_NUMBER = re.compile(r"(?<![^\s\[,:=])-?(nan|NaN)(?![^\s\],}])")
_FAILED_LOAD = re.compile(
    r"(could not|couldn't|failed to|unable to|cannot|can't) (load|find) (the )?(trained )?(weights|model|checkpoint)\b"
    r"|using (an? )?(untrained|random|dummy) (model|weights)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


def doubt_about_answer(text: str) -> str:
    if _LIKE_AN_ERROR.search(text):
        return "reads like an error"
    if _NOT_A_NUMBER.search(text):
        return "holds NaN"
    try:
        return "" if _holds_a_value(json.loads(text)) else "holds no value"
    except (ValueError, RecursionError):
        return ""


def _holds_a_value(tree: Any) -> bool:
    if isinstance(tree, dict | list):
        return any(map(_holds_a_value, tree.values() if isinstance(tree, dict) else tree))
    return tree is not None


def doubt_in_logs(at_start: str, in_request: str) -> str:
    """A traceback at the start is often of something optional, so only a request's counts."""
    if "Traceback (most recent call last)" in in_request:
        return "it logged a traceback as it answered"
    lines = f"{at_start}\n{in_request}".splitlines()
    return next((f"its log says: {line.strip()[:200]}" for line in lines if _FAILED_LOAD.search(line)), "")


def same_prediction(first: str, second: str) -> bool:
    """Another release may round otherwise, or wrap the same numbers in other words."""
    old, new = (list(map(float, _NUMBER.findall(text))) for text in (first, second))
    if not old and not new:
        return re.findall(r"\w+", first) == re.findall(r"\w+", second)
    return len(old) == len(new) and all(
        math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-4) for a, b in zip(old, new, strict=True)
    )
