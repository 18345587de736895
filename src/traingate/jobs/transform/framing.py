"""Read RecordIO and TFRecord files in pieces, so that no record is ever held whole."""

import struct
from collections.abc import Iterator
from typing import IO

import google_crc32c

from traingate.jobs.transform.batch import BLOCK_BYTES
from traingate.runner.pipes import RECORD_MAGIC
from traingate.serialization.checksums import masked

Piece = tuple[bytes, int]
"""Some bytes, and how many records end in them. If any does, the last ends with them."""

_RECORD_IO_MAGIC = struct.pack("<I", RECORD_MAGIC)
_WHOLE, _FIRST_PART, _MIDDLE_PART, _LAST_PART = range(4)


class FramingError(Exception):
    """Its text completes the sentence "Record 3 ..."."""


def record_io_pieces(stream: IO[bytes], *, framed: bool) -> Iterator[Piece]:
    continued = False
    while (header := stream.read(8)) or continued:
        if not _RECORD_IO_MAGIC.startswith(header[:4]):
            raise FramingError("does not begin with RecordIO's magic number")
        header += _exactly(stream, 8 - len(header))
        part, size = divmod(int.from_bytes(header[4:], "little"), 2**29)
        if part not in ((_MIDDLE_PART, _LAST_PART) if continued else (_WHOLE, _FIRST_PART)):
            raise FramingError("has its RecordIO parts out of order")
        if framed or continued:
            # A writer parts a record wherever its data holds the magic number, and leaves that out.
            yield header if framed else _RECORD_IO_MAGIC, 0
        yield from ((block, 0) for block in _blocks(stream, size))
        padding = _exactly(stream, -size % 4)
        continued = part in (_FIRST_PART, _MIDDLE_PART)
        yield padding if framed else b"", int(not continued)


def tf_record_pieces(stream: IO[bytes], *, framed: bool) -> Iterator[Piece]:
    while header := stream.read(12):
        header += _exactly(stream, 12 - len(header))
        if header[8:] != _stored(google_crc32c.value(header[:8])):
            raise FramingError("does not begin with a TFRecord header")
        if framed:
            yield header, 0
        checksum = 0
        for block in _blocks(stream, int.from_bytes(header[:8], "little")):
            checksum = google_crc32c.extend(checksum, block)
            yield block, 0
        footer = _exactly(stream, 4)
        if footer != _stored(checksum):
            raise FramingError("does not match its TFRecord checksum")
        yield footer if framed else b"", 1


def _stored(checksum: int) -> bytes:
    return struct.pack("<I", masked(checksum))


def _blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    for done in range(0, size, BLOCK_BYTES):
        yield _exactly(stream, min(size - done, BLOCK_BYTES))


def _exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise FramingError("is cut short")
    return data
