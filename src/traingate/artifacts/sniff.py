"""Tell a file's format from its bytes."""

import pickletools
import re
from typing import Literal

Content = Literal[
    "empty", "hdf5", "zip", "gzip", "bzip2", "xz", "zstd", "tar", "savedmodel", "table", "kerasjs", "pickle",
    "lfs-pointer", "unknown",
]  # fmt: skip

HEAD_BYTES = 2**20
TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
DESCRIPTIONS: dict[Content, str] = {
    "empty": "an empty file",
    "hdf5": "an HDF5 file",
    "zip": "a zip archive",
    "gzip": "a gzip file",
    "bzip2": "a bzip2 file",
    "xz": "an xz file",
    "zstd": "a Zstandard file",
    "tar": "an uncompressed tar",
    "savedmodel": "a SavedModel's graph",
    "table": "a checkpoint's index",
    "kerasjs": "a keras-js model",
    "pickle": "a pickle",
    "lfs-pointer": "a Git LFS pointer, whose content was never fetched",
    "unknown": "in no format that traingate knows",
}
_PREFIXES: dict[bytes, Content] = {
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\x00": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"version https://git-lfs": "lfs-pointer",
}
_HDF5 = b"\x89HDF\r\n\x1a\n"
_HDF5_OFFSETS = [0, *(512 << power for power in range(11))]
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
# Schema version 1, a meta graph, its meta info, and there the list of ops.
_SAVEDMODEL = re.compile(rb"\x08\x01\x12%b\x0a%b\x12" % (_VARINT, _VARINT))
_KERASJS_CONFIG = re.compile(rb'\x2a%b\{\s*"' % _VARINT)


def sniff(head: bytes, tail: bytes) -> Content:
    """`head` is the first HEAD_BYTES of a file; `tail` is its end, or empty if that is not yet known."""
    if not head:
        return "empty"
    if head[257:262] == b"ustar":
        return "tar"
    for prefix, content in _PREFIXES.items():
        if head.startswith(prefix):
            return content
    if _is_pickle(head):
        return "pickle"
    if any(head.startswith(_HDF5, offset) for offset in _HDF5_OFFSETS):
        return "hdf5"
    if tail.endswith(TABLE_MAGIC):
        return "table"
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return "bzip2"
    if _SAVEDMODEL.match(head):
        return "savedmodel"
    return "kerasjs" if _is_kerasjs(head) else "unknown"


def _is_kerasjs(head: bytes) -> bool:
    """Up to four short strings, then a Keras configuration as field 5."""
    position = 0
    for tag in b"\x0a\x12\x1a\x22":
        if len(head) > position + 2 and head[position] == tag:
            low, high = head[position + 1 : position + 3]
            position += 2 + low if low < 0x80 else 3 + (low & 0x7F) + (high << 7)
    return position > 0 and bool(_KERASJS_CONFIG.match(head, position))


def _is_pickle(head: bytes) -> bool:
    """Opcodes are listed, never run."""
    if re.match(rb"\x80[\x02-\x05][\x95c}\](\x8a\x8cX]", head):
        return True
    if not re.match(rb"c[\w.]+\n[\w.]+\n|\([dl]p\d|[}\]]q", head):
        return False
    try:
        for count, _ in enumerate(pickletools.genops(head)):
            if count > 100:
                break
    except (ValueError, Warning):
        return False
    return True
