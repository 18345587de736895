"""The verdict as report.json, and back."""

import dataclasses
from collections.abc import Callable
from datetime import date
from typing import Any

from traingate.errors import UsageError
from traingate.gate.shapes import ShapeError, build
from traingate.gate.verdict import Verdict

FORMAT = 1
_REMEDY = "Give the report.json that `traingate check` wrote."


def to_document(verdict: Verdict) -> dict[str, Any]:
    return {"format": FORMAT, "verdict": verdict.decision, "partial": verdict.partial, **plain(verdict)}


def from_document(document: object) -> Verdict:
    if not isinstance(document, dict) or type(document.get("format")) is not int:
        raise UsageError("This is not a report of traingate's: it has no format number.", _REMEDY)
    if document["format"] > FORMAT:
        raise UsageError(
            f"The report has format {document['format']}; this release reads up to {FORMAT}.",
            "Upgrade traingate.",
        )
    try:
        verdict = build(Verdict, document, strict=False)
    except ShapeError as error:
        raise UsageError(f"The report is damaged: {error}", _REMEDY) from error
    if (document.get("verdict"), document.get("partial")) != (verdict.decision, verdict.partial):
        raise UsageError("The report's verdict does not follow from its checks.", _REMEDY)
    return verdict


def plain(value: Any, edit_text: Callable[[str], str] = str) -> Any:
    """Return `value` as JSON's own types."""
    if dataclasses.is_dataclass(value):
        return {
            field.name: plain(getattr(value, field.name), edit_text) for field in dataclasses.fields(value)
        }
    if isinstance(value, dict):
        return {key: plain(item, edit_text) for key, item in value.items()}
    if isinstance(value, tuple):
        return [plain(item, edit_text) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    return edit_text(value) if isinstance(value, str) else value
