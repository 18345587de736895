"""Files that an SDK would upload to S3, such as packed code. Each is written only while something uses it."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError

Writer = Callable[[Path, str], object]
"""Writes the file at the path. The text is what followed `#` in the URI, for a source that is known late."""
Tree = TypeVar("Tree")

_BUCKET = "s3://traingate_promised/"  # The underscore makes this a name that no S3 bucket can have.
_PROMISE = re.compile(re.escape(_BUCKET) + r"(\w+)/([\w.]+)(?:#(.*))?", re.DOTALL)
_writers: dict[str, Writer] = {}


def promise(name: str, write: Writer) -> str:
    """Return a URI that any request in this process may use for the file."""
    token = secrets.token_hex(6)
    _writers[token] = write
    return f"{_BUCKET}{token}/{name}"


def is_promised(uri: str) -> bool:
    return uri.startswith(_BUCKET)


class PromisedFiles:
    """The files of one job or endpoint."""

    def __init__(self) -> None:
        self._workspace: Workspace | None = None
        self._written: dict[str, str] = {}

    def written(self, request: Tree) -> Tree:
        """Write each promised file, and return the request with its real place."""
        return map_text(request, lambda _, text: _PROMISE.sub(self._write, text))

    def hidden(self, description: Tree) -> Tree:
        """Put the promises back, since they outlast the files."""

        def hide(_: str, text: str) -> str:
            for promised, real in self._written.items():
                text = text.replace(real, promised)
            return text

        return map_text(description, hide)

    def _write(self, match: re.Match[str]) -> str:
        token, name, source = match.groups("")
        if token not in _writers:
            raise UsageError(f"{match[0]} stands for a file of another process.", "Name the file itself.")
        if match[0] not in self._written:
            self._workspace = self._workspace or Workspace()
            path = self._workspace.folder(secrets.token_hex(6)) / name
            _writers[token](path, self.written(source))
            self._written[match[0]] = f"file://{path}"
        return self._written[match[0]]

    def close(self) -> None:
        if self._workspace:
            self._workspace.close()


@contextmanager
def kept_on_success() -> Iterator[PromisedFiles]:
    files = PromisedFiles()
    try:
        yield files
    except BaseException:
        files.close()
        raise


def map_text(tree: Tree, change: Callable[[str, str], str], key: str = "") -> Tree:
    """Copy a request, giving each string and the name of its field to `change`."""
    copy: Any = tree
    if isinstance(tree, dict):
        users_keys = key.endswith(("Environment", "Parameters"))  # A hyperparameter may be called S3Uri.
        copy = {name: map_text(value, change, key if users_keys else name) for name, value in tree.items()}
    elif isinstance(tree, list | tuple):
        copy = [map_text(item, change, key) for item in tree]
    elif isinstance(tree, str):
        copy = change(key, tree)
    result: Tree = copy
    return result
