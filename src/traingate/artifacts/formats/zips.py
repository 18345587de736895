"""The zips in which Keras, PyTorch and NumPy save."""

import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from isal import isal_zlib

from traingate.artifacts.findings import DamageError
from traingate.artifacts.formats.reading import BLOCK_BYTES, Reading
from traingate.artifacts.formats.stored import Extent, cut_short

_LOCAL_HEADER = struct.Struct("<26xHH")


@contextmanager
def zip_damage(what: str) -> Iterator[None]:
    try:
        yield
    except (
        *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
        *(EOFError, OSError, ValueError, RuntimeError, OverflowError, MemoryError),
    ) as error:
        if "Bad CRC" in str(error):
            raise _mismatch(what) from error
        raise DamageError("model.corrupt", f"{what} is damaged or cut short: {error}.") from error


def _mismatch(what: str) -> DamageError:
    return DamageError("model.checksum", f"{what} does not match its checksum.")


def open_zip(name: str, reading: Reading) -> zipfile.ZipFile:
    with zip_damage(name):
        archive = reading.cleanup.enter_context(zipfile.ZipFile(reading.files[name]))
    require_within_limits(archive, name, reading)
    return archive


def require_within_limits(archive: zipfile.ZipFile, name: str, reading: Reading) -> None:
    limits, members = reading.limits, archive.infolist()
    if len(members) > limits.members or sum(member.file_size for member in members) > limits.unpacked_bytes:
        problem = f"has over {limits.members:,} members or unpacks to over {limits.unpacked_bytes:,} bytes"
        raise DamageError("model.limit", f"{name} {problem}.")


def verified_members(
    archive: zipfile.ZipFile, name: str, reading: Reading, *, has_checksums: bool = True
) -> dict[str, Extent]:
    """Return where each member's bytes are: in the zip itself, or else unpacked into the scratch folder."""
    whole, members = Extent.of(reading.files[name]), archive.infolist()
    reading.require_room(name, whole.size, sum(member.file_size for member in members))
    extents = {}
    for member in members:
        what = f"{member.filename} in {name}"
        if member.compress_type != zipfile.ZIP_STORED:
            extents[member.filename] = Extent.of(_unpack(archive, member, what, reading, has_checksums))
            continue
        extents[member.filename] = find_stored(archive, member, whole, what)
        if has_checksums:
            require_checksum(extents[member.filename], member, what, reading)
    return extents


def find_stored(archive: zipfile.ZipFile, member: zipfile.ZipInfo, whole: Extent, what: str) -> Extent:
    """Where in the zip the bytes of a member lie that is not compressed."""
    with zip_damage(what):
        archive.open(member).close()  # That holds the member's own header against the directory.
    header = whole.part(member.header_offset).read(_LOCAL_HEADER.size)
    start = member.header_offset + len(header) + sum(_LOCAL_HEADER.unpack(header))
    if start + member.file_size > whole.size or member.file_size != member.compress_size:
        raise cut_short(what)
    return whole.part(start, member.file_size)


def require_checksum(extent: Extent, member: zipfile.ZipInfo, what: str, reading: Reading) -> None:
    crc = 0
    for block in extent.blocks():
        reading.tick()
        crc = isal_zlib.crc32(block, crc)
    if crc != member.CRC:
        raise _mismatch(what)


def _unpack(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, what: str, reading: Reading, has_checksum: bool
) -> Path:
    def blocks() -> Iterator[bytes]:
        with zip_damage(what), archive.open(member) as stream:
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")

    if member.compress_type != zipfile.ZIP_DEFLATED:  # The others are unpacked whole, however large.
        raise DamageError("model.corrupt", f"{what} is compressed in a way that its framework never writes.")
    if not has_checksum:
        del member.CRC  # zipfile verifies one only if the member has it.
    path = reading.spill(blocks())
    if path.stat().st_size != member.file_size:
        raise cut_short(what)
    return path
