"""Find and read a policy, and refuse a wrong one with the place of the mistake."""

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traingate.errors import UsageError
from traingate.files import digest_of, read_limited
from traingate.policy.discovery import MAX_BYTES, PROJECT_NAME, find_policy
from traingate.policy.lines import line_of
from traingate.policy.mistakes import KnownChecks, mistakes_in
from traingate.policy.rules import Policy, Rules
from traingate.policy.shapes import Place, ShapeError, build, spell
from traingate.text import did_you_mean

FORMAT = 1
_REMEDY = "`traingate init IMAGE` writes a policy to start from."


def read_policy(path: Path | None, checks: KnownChecks) -> Policy:
    """With no `path`, look for the one that the current folder is under."""
    source = path or find_policy()
    if source is None:
        return Policy()
    content = _read(source)
    text, document = _parse(source, content)
    prefix: Place = ()
    if source.name == PROJECT_NAME or "tool" in document:
        tools = document.get("tool")
        if not isinstance(tools, dict) or "traingate" not in tools:
            raise UsageError(f"{source} has no [tool.traingate] table.", _REMEDY)
        prefix = ("tool", "traingate")
        if source.name != PROJECT_NAME and (len(document) > 1 or len(tools) > 1):
            raise UsageError(f"{source} has keys outside [tool.traingate].", "Move them into that table.")
        document = tools["traingate"]
    stated = document.get("format") if isinstance(document, dict) else None
    if isinstance(stated, int) and stated > FORMAT:
        raise UsageError(f"{source} has format {stated}; this release reads {FORMAT}.", "Upgrade traingate.")
    try:
        policy = Policy(
            **vars(build(Rules, _with_dotted_ids(document))),
            path=source.absolute(),
            digest=digest_of(content),
        )
        for mistake in mistakes_in(policy, checks):
            raise mistake
    except ShapeError as error:
        place = (*prefix, *error.place)
        line = line_of(text, place)
        where = f"{source}, line {line}" if line else source
        raise UsageError(f"{where}: {spell(place)} {error.problem}.", _hint(error)) from error
    return policy


def _hint(error: ShapeError) -> str:
    """In TOML, a key that follows a [table] is part of it, however far below it stands."""
    if (
        len(error.place) > 1
        and error.place[-1] in ("format", "required", "goldens", "tests")
        and "key" in error.problem
    ):
        return "It belongs above the first [table]."
    if (
        error.place[-1:] in [("check",), ("reason",), ("owner",), ("expires",), ("finding",)]
        and error.place[0] != "waivers"
    ):
        return "A waiver's keys go under a line of their own that says [[waivers]]."
    if error.place == ("waivers",):
        return "Start each waiver with a line that says [[waivers]], in double brackets."
    if error.place == ("job", "inputs"):
        return 'Give each channel a name: inputs = { training = "data" }.'
    return error.hint


def _with_dotted_ids(document: Any) -> Any:
    """TOML reads an unquoted `image.size = "off"` as a table inside [severity]; the writer meant an id."""

    def flatten(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, dict) and value and prefix.count(".") < 8:
                yield from flatten(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value

    if isinstance(document, dict) and isinstance(document.get("severity"), dict):
        return {**document, "severity": dict(flatten(document["severity"], ""))}
    return document


def _read(source: Path) -> bytes:
    beside = () if os.path.lexists(source) else (str(path) for path in source.parent.glob("*.toml"))
    return read_limited(
        source, MAX_BYTES, f"the policy {source}", did_you_mean(str(source), beside) or _REMEDY
    )


def _parse(source: Path, content: bytes) -> tuple[str, dict[str, Any]]:
    try:
        text = content.decode("utf-8-sig")
        return text, tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise UsageError(f"{source} is not UTF-8 text.", "Save it as UTF-8, as TOML requires.") from error
    except ValueError as error:
        hint = "Put text in straight quotes, and a regex or anything else with a backslash in 'single' ones."
        raise UsageError(f"{source} is not valid TOML: {error}.", hint) from error
    except RecursionError as error:
        raise UsageError(f"{source} is nested too deeply to be a policy.", _REMEDY) from error
