"""Read a path such as `FinalMetricDataList['val.acc'].Value` in a step's description or a property file."""

import re
from typing import Any

from traingate.errors import UsageError
from traingate.text import shortened

_PART = re.compile(
    r"""\[(?P<index>-?\d{1,9})\]|\['(?P<single>.*?)'\]|\["(?P<double>.*?)"\]|\.?(?P<name>[^.\[\]]+)"""
)
# The service lets a pipeline name an entry of these lists.
_NAMING_FIELDS = ("MetricName", "OutputName", "InputName", "ChannelName")


def look_up(document: Any, path: str, owner: str) -> Any:
    """`owner` begins the sentence that says what is missing."""
    value, position = document, 1 if path.startswith(("$.", "$[")) else 0
    while position < len(path):
        part = _PART.match(path, position)
        if part is None:
            raise UsageError(f"{path} is no path into a JSON value.", "Write it as a.b[0] or a['b'].")
        text = part[part.lastgroup or 0]
        key = int(text) if part.lastgroup == "index" else text
        entries = _entries(value, by_number=isinstance(key, int))
        try:
            value = entries[key]
        except LookupError:
            present = (
                f"There it has {shortened(', '.join(entries), 300)}."
                if isinstance(entries, dict) and entries
                else ""
            )
            raise UsageError(f"{owner} has no {path[: part.end()]}.", present) from None
        position = part.end()
    return value


def _entries(value: Any, *, by_number: bool) -> Any:
    if not isinstance(value, list):
        return value if isinstance(value, dict) else {}
    if by_number:
        return value
    named = [item for item in value if isinstance(item, dict)]
    return {str(item[field]): item for item in named for field in _NAMING_FIELDS if field in item}
