"""The bytes of one request or answer, kept on disk when they are many."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

BLOCK_BYTES = 256 * 1024


class ObjectError(Exception):
    """One input object cannot be transformed. The others still can."""


def new_spool(scratch: Path) -> BinaryIO:
    return cast("BinaryIO", tempfile.SpooledTemporaryFile(BLOCK_BYTES, dir=str(scratch)))


def blocks_of(spool: BinaryIO) -> Iterator[bytes]:
    spool.seek(0)
    return iter(partial(spool.read, BLOCK_BYTES), b"")


class Batch:
    """Whole records of one object, in the form in which a request carries them."""

    def __init__(self, scratch: Path, first: int = 1) -> None:
        self.content = new_spool(scratch)
        self.size = 0
        self.first = first
        """The number, within the object, of the first record."""
        self.records = 0
        self._scratch = scratch

    def add(self, piece: bytes) -> None:
        self.size += self.content.write(piece)

    def cut(self, size: int) -> "Batch":
        """Keep this many bytes, and return the next batch, which begins with the rest."""
        rest = Batch(self._scratch, self.first + self.records)
        if size < self.size:
            self.content.seek(size)
            shutil.copyfileobj(self.content, rest.content, BLOCK_BYTES)
            self.content.truncate(size)
            rest.size, self.size = self.size - size, size
        return rest
