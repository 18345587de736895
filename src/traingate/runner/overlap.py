"""Find out whether a run's results would be written over its own inputs."""

import functools
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate

from traingate.errors import UsageError
from traingate.runner.storage import join, local_path

_Place = tuple[int, int, str]
"""A folder's device and inode, which no link or second mount disguises, and a name in it or "" for all."""


class Destinations:
    def __init__(self) -> None:
        self._on_s3: dict[str, str] = {}
        self._places: dict[_Place, str] = {}
        self._folder = functools.cache(self._look_at_folder)

    def add(self, uri: str, what: str) -> None:
        """A URI that ends in a slash is a folder whose content changes; any other is replaced itself."""
        path = local_path(uri)
        if path is None:
            self._on_s3[join(uri, "")] = what
            return
        folder, name = (path, "") if uri.endswith("/") else (path.parent, path.name)
        with suppress(OSError):  # A folder that does not exist yet holds no input.
            status = folder.stat()
            self._places[status.st_dev, status.st_ino, name] = what

    def refuse_inputs(self, inputs: Iterable[tuple[str, str]]) -> None:
        """`inputs` has an owner, such as "the channel train", and a URI for each object that is read."""
        for owner, uri in inputs:
            if writer := self.holding(uri):
                raise UsageError(
                    f"{uri.removeprefix('file://')} belongs to {owner}, and {writer} could replace or delete it.",
                    "Keep the inputs in one folder, and send the results to another, outside it.",
                )

    def holding(self, uri: str) -> str | None:
        if not uri.startswith("file://"):
            # Looked up by prefix, because a transform has a destination for each of its inputs.
            prefixes = accumulate(f"{part}/" for part in uri.split("/"))
            return next(filter(None, map(self._on_s3.get, prefixes)), None)
        path = uri.removeprefix("file://")
        linked = self._holding(os.path.realpath(path)) if os.path.islink(path) else None
        return linked or self._holding(path)

    def _holding(self, path: str) -> str | None:
        parent, name = os.path.split(path)
        device, inode, what = self._folder(parent)
        return what or self._places.get((device, inode, "")) or self._places.get((device, inode, name))

    def _look_at_folder(self, folder: str) -> tuple[int, int, str | None]:
        real = os.path.realpath(folder)
        try:
            status = os.stat(real)
        except OSError:
            return 0, 0, None
        return status.st_dev, status.st_ino, None if real == "/" else self._holding(real)
