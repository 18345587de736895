"""Write TensorFlow checkpoints by hand, with valid checksums around any content."""

import google_crc32c

from traingate.artifacts.formats import TABLE_MAGIC
from traingate.serialization.checksums import masked

FLOAT32 = 1


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def nested(tag, data):
    return bytes([tag << 3 | 2]) + varint(len(data)) + data


def entry(shape, offset, size, crc, dtype=FLOAT32):
    dimensions = b"".join(nested(2, b"\x08" + varint(length)) for length in shape)
    place = b"\x20" + varint(offset) + b"\x28" + varint(size)
    return (
        b"\x08" + varint(dtype) + nested(2, dimensions) + place + b"\x35" + masked(crc).to_bytes(4, "little")
    )


def block_of(items):
    rows = (b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in items)
    return b"".join(rows) + bytes(4) + (1).to_bytes(4, "little")


def table_of(block, compression=b"\0"):
    def sealed(data, kind=b"\0"):
        return data + kind + masked(google_crc32c.value(data + kind)).to_bytes(4, "little")

    index = block_of([(b"\xff", varint(0) + varint(len(block)))])
    footer = bytes(2) + varint(len(block) + 5) + varint(len(index))
    return sealed(block, compression) + sealed(index) + footer.ljust(40, b"\0") + TABLE_MAGIC


def index_of(entries):
    return table_of(block_of([(b"", b"\x08\x01"), *sorted((k.encode(), v) for k, v in entries.items())]))


def checkpoint_of(arrays, prefix="ckpt"):
    """Return {name: bytes} for float32 arrays."""
    entries, data = {}, b""
    for name, array in arrays.items():
        raw = array.astype("<f4").tobytes()
        entries[name] = entry(array.shape, len(data), len(raw), google_crc32c.value(raw))
        data += raw
    return {f"{prefix}.index": index_of(entries), f"{prefix}.data-00000-of-00001": data}
