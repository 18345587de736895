"""One tensor's bytes in a checkpoint's data file, and their CRC-32C."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import google_crc32c
import numpy as np

from traingate.artifacts.findings import DamageError
from traingate.artifacts.formats.reading import BLOCK_BYTES
from traingate.artifacts.formats.table import Cursor
from traingate.serialization.checksums import masked
from traingate.serialization.dtypes import widen_bfloat16

_STORED_AS = {
    **{name: name for name in ("bool", "complex64", "complex128", "float16", "float32", "float64")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"q{name}": name for name in ("int8", "uint8", "int16", "uint16", "int32")},
    "bfloat16": "uint16",
}


def read_blocks(path: Path, entry: Any, dtype: str, count: int, what: str) -> Iterator[Any]:
    """Yield the `count` values a block at a time. The checksum is known only after the last one."""
    stored = np.dtype(_STORED_AS[dtype]) if dtype in _STORED_AS else None
    if stored is None and dtype != "string":
        raise DamageError("model.not-checked", f"{what} has the type {dtype}, and was not read.")
    if count > entry.size or (stored is not None and count * stored.itemsize != entry.size):
        raise DamageError("model.corrupt", f"{what} has {entry.size:,} bytes for {count:,} {dtype} values.")
    with path.open("rb") as stream:
        stream.seek(entry.offset)
        crc = _string_lengths_crc(stream, count, what) if stored is None else 0
        left = entry.offset + entry.size - stream.tell()
        if stored is not None and not count:
            yield np.empty(0, stored)
        while left > 0 and (data := stream.read(min(left, BLOCK_BYTES))):
            left -= len(data)
            crc = google_crc32c.extend(crc, data)
            if stored is not None:
                values = np.frombuffer(data, stored)
                yield widen_bfloat16(values) if dtype == "bfloat16" else values
    if masked(crc) != entry.crc:
        raise DamageError("model.checksum", f"{what} does not match its checksum.")


def _string_lengths_crc(stream: IO[bytes], count: int, what: str) -> int:
    """Strings begin with their lengths as varints, which the checksum covers as fixed-width numbers."""
    crc = 0
    while count:
        batch = min(count, BLOCK_BYTES // 10)
        start, cursor = stream.tell(), Cursor(stream.read(10 * batch))
        try:
            lengths = [cursor.varint() for _ in range(batch)]
            fixed = b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths)
        except (ValueError, OverflowError) as error:
            raise DamageError(
                "model.corrupt", f"{what} is damaged: its strings have no valid lengths."
            ) from error
        crc = google_crc32c.extend(crc, fixed)
        stream.seek(start + cursor.position)
        count -= batch
    return int(crc)
