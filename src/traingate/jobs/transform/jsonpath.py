"""The subset of JSONPath that the service's filters take.

No library fits: here a slice includes its end, a list of names gives an object, and a miss is an error.
"""

import re
from dataclasses import dataclass
from typing import Any

from traingate.text import shortened

_NAME = "'[^']*'"
_INDEX = "(?:(?:-?[0-9]+)?:(?:-?[0-9]+)?|-?[0-9]+)"
_STEP = re.compile(
    r"\.(?P<name>[\w-]+)|\.\*"
    rf"|\.?\[ *(?:\*|(?P<names>{_NAME}(?: *, *{_NAME})*)|(?P<indexes>{_INDEX}(?: *, *{_INDEX})*)) *\]"
)


class PathError(ValueError):
    """The text is no filter, or a record lacks what the filter selects."""


@dataclass(frozen=True)
class Names:
    names: tuple[str, ...]
    gives_many = False

    def select(self, value: Any) -> list[Any]:
        for name in self.names:
            if not isinstance(value, dict) or name not in value:
                raise PathError(f"there is no key {name!r}")
        return [value[self.names[0]] if len(self.names) == 1 else {name: value[name] for name in self.names}]


@dataclass(frozen=True)
class Indexes:
    parts: tuple[int | tuple[int | None, int | None], ...]
    """Each is an index, or a slice's first and last."""

    @property
    def gives_many(self) -> bool:
        return len(self.parts) > 1 or not isinstance(self.parts[0], int)

    def select(self, value: Any) -> list[Any]:
        if not isinstance(value, list):
            raise PathError("there is no array to take an index of")
        found = []
        for part in self.parts:
            if isinstance(part, int):
                found.append(value[_position(part, value)])
            else:
                first, last = (None if index is None else _position(index, value) for index in part)
                found += value[first : None if last is None else last + 1]
        return found


@dataclass(frozen=True)
class Wildcard:
    gives_many = True

    def select(self, value: Any) -> list[Any]:
        if not isinstance(value, dict | list):
            raise PathError("there is no array or object for * to open")
        return list(value.values()) if isinstance(value, dict) else value


def _position(index: int, items: list[Any]) -> int:
    if not -len(items) <= index < len(items):
        raise PathError(f"index {index} is out of range, as the length is {len(items):,}")
    return index % len(items)


class JsonPath:
    def __init__(self, text: str) -> None:
        if not text.startswith("$"):
            raise PathError("it must begin with $")
        self.text = text
        self.steps: list[Names | Indexes | Wildcard] = []
        position = 1
        while position < len(text):
            match = _STEP.match(text, position)
            if not match:
                raise PathError(
                    f"{shortened(text[position:], 20)!r} is none of .name, *, ['a','b'], [0,-1] and [1:3]"
                )
            self.steps.append(_step(match))
            position = match.end()
        self._gives_many = any(step.gives_many for step in self.steps)

    def select(self, record: Any) -> Any:
        """Return the one value that the path names, or a list if it may name several."""
        found = [record]
        for step in self.steps:
            found = step.select(found[0]) if len(found) == 1 else [v for at in found for v in step.select(at)]
        return found if self._gives_many else found[0]


def _step(match: re.Match[str]) -> Names | Indexes | Wildcard:
    if match["name"]:
        return Names((match["name"],))
    if match["names"]:
        return Names(tuple(name[1:-1] for name in re.findall(_NAME, match["names"])))
    if match["indexes"]:
        return Indexes(tuple(_index_or_slice(part) for part in re.findall(_INDEX, match["indexes"])))
    return Wildcard()


def _index_or_slice(text: str) -> int | tuple[int | None, int | None]:
    first, colon, last = text.partition(":")
    return (int(first) if first else None, int(last) if last else None) if colon else int(first)
