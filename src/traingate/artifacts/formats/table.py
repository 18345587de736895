"""LevelDB's table, in which a checkpoint keeps its index."""

from collections.abc import Iterator

import google_crc32c

from traingate.artifacts.findings import DamageError
from traingate.artifacts.formats import TABLE_MAGIC
from traingate.serialization.checksums import masked
from traingate.serialization.limits import Limits

_FOOTER_BYTES = 48
_MAX_KEY_BYTES = 2**16
_ENTRY_BYTES = 64  # About what an entry costs beyond its key and value.
_PLAIN, _SNAPPY = b"\0", b"\1"


class Cursor:
    """Raises ValueError instead of reading past the end."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position

    def take(self, size: int) -> bytes:
        if self.position + size > len(self.data):
            raise ValueError("a length reaches past the end")
        self.position += size
        return self.data[self.position - size : self.position]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number has no end")


def read_table(data: bytes, name: str, limits: Limits) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(TABLE_MAGIC):
        raise DamageError("model.corrupt", f"{name} is damaged or cut short: its footer is missing.")
    entries: dict[bytes, bytes] = {}
    room = limits.description_bytes

    def unpacked(handle: Cursor) -> Iterator[tuple[bytes, bytes]]:
        """Compression and shared prefixes both let a small file unpack to a great deal."""
        nonlocal room
        for key, value in _entries(_block(data, handle, name, room)):
            room -= len(key) + len(value) + _ENTRY_BYTES
            if room < 0 or len(entries) >= limits.members:
                raise DamageError("model.limit", f"{name} lists too many tensors, or unpacks to too much.")
            yield key, value

    try:
        footer = Cursor(data[-_FOOTER_BYTES:])
        footer.varint(), footer.varint()  # The metaindex, which TensorFlow neither fills nor reads.
        previous_end = 0
        for _, handle in unpacked(footer):
            place = Cursor(handle)
            start, size = place.varint(), place.varint()
            if start < previous_end:
                raise ValueError("its blocks overlap")
            previous_end = start + size
            entries.update(unpacked(Cursor(handle)))
    except ValueError as error:
        raise DamageError("model.corrupt", f"{name} is damaged: {error}.") from error
    return entries


def _block(data: bytes, handle: Cursor, name: str, room: int) -> bytes:
    start, size = handle.varint(), handle.varint()
    cursor = Cursor(data, start)
    block, compression, crc = cursor.take(size), cursor.take(1), cursor.take(4)
    if masked(google_crc32c.value(block + compression)) != int.from_bytes(crc, "little"):
        raise DamageError("model.checksum", f"{name} does not match its checksum.")
    if compression == _PLAIN:
        return block
    if compression != _SNAPPY:
        raise ValueError("a block has a compression that TensorFlow does not know")
    if Cursor(block).varint() > room:
        raise DamageError("model.limit", f"{name} unpacks to too much.")
    import cramjam

    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError as error:
        raise ValueError(f"a block does not decompress ({error})") from error


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as how much it shares with the one before, and the rest."""
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    if end < 0:
        raise ValueError("a block is shorter than its own list of restarts")
    cursor, key = Cursor(block[:end]), b""
    while cursor.position < end:
        shared, fresh, size = cursor.varint(), cursor.varint(), cursor.varint()
        if shared > len(key) or shared + fresh > _MAX_KEY_BYTES:
            raise ValueError("a key has an impossible length")
        key = key[:shared] + cursor.take(fresh)
        yield key, cursor.take(size)
