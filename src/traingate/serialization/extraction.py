"""Unpack a tar from anywhere without letting it write outside its folder or fill the disk."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import tarfile
import zlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, Callable

__all__ = ["ExtractionError", "Limits", "UnsafeMemberError", "extract_tar", "member_path"]

_CHUNK = 1 << 20
_MAX_HEADER_BYTES = 8 << 20  # tarfile holds a PAX or long-name header in memory, whatever its size.
_MAX_NAME_BYTES = 255
_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_PAX_HEADERS = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_ENDLESS_NUMBER = re.compile(rb"(?<!\d)\d{300}")


class ExtractionError(ValueError):
    """The archive is damaged, unsafe or past a limit."""


class UnsafeMemberError(ExtractionError):
    """A member would land or lead outside the destination, or is neither file, folder nor link."""


@dataclass(frozen=True)
class Limits:
    members: int = 200_000
    total_bytes: int = 500 * 10**9
    depth: int = 100


def member_path(name: str) -> str:
    """Return `name` without `./` and doubled slashes; the root itself is the empty string."""
    if name.startswith(("/", "\\")) or _DRIVE.match(name) or ".." in re.split(r"[/\\]", name) or "\0" in name:
        raise UnsafeMemberError(f"The member {name!r} would land outside the folder it is unpacked into.")
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def extract_tar(
    source: str | os.PathLike[str] | IO[bytes],
    destination: str | os.PathLike[str],
    *,
    limits: Limits = Limits(),
    skip: Callable[[tarfile.TarInfo], bool] | None = None,
) -> list[str]:
    """Unpack a plain or gzipped tar into a new or empty folder, and return the members' paths.

    A stream must be seekable. Links are kept if they stay inside, and nothing is written through one.
    Of two files with one name the later wins, as with tar. Owners and times are dropped, and of the mode
    only the execute bit counts. After any error the destination is as it was.
    """
    root = Path(destination)
    existed = root.exists()
    if existed and any(root.iterdir()):
        raise FileExistsError(f"{root} is not empty; unpack into a new or empty folder.")
    with ExitStack() as stack:
        stream = stack.enter_context(open(source, "rb")) if isinstance(source, (str, os.PathLike)) else source
        root.mkdir(parents=True, exist_ok=True)
        try:
            return _unpack(stream, root.resolve(), limits, skip)
        except BaseException:
            for entry in root.iterdir():
                shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
            if not existed:
                root.rmdir()
            raise


class _Metered:
    """A reader that stops once its allowance is spent."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.allowance = _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        data: bytes = self._stream.read(size)
        self.allowance -= len(data)
        if self.allowance < 0:
            raise ExtractionError(f"The archive has a header or padding of over {_MAX_HEADER_BYTES} bytes.")
        return data


class StrictHeader(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, and drops the rest."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from error
        except ExtractionError:
            raise
        except (ValueError, IndexError, OverflowError, RecursionError) as error:
            raise tarfile.ReadError(f"a header makes no sense ({error})") from error

    def _proc_member(self, archive: Any) -> Any:
        """Older Pythons take quadratic time over a run of digits in a PAX header, which they read next."""
        stream = archive.fileobj

        def read_header(size: int) -> bytes:
            archive.fileobj = stream
            data: bytes = stream.read(size)
            if _ENDLESS_NUMBER.search(data):
                raise tarfile.ReadError("an extended header holds an impossible number")
            return data

        if self.type in _PAX_HEADERS and self.size > 0:
            archive.fileobj = SimpleNamespace(read=read_header)
        return super()._proc_member(archive)  # type: ignore[misc]


def _unpack(
    stream: IO[bytes], root: Path, limits: Limits, skip: Callable[[tarfile.TarInfo], bool] | None
) -> list[str]:
    start = stream.tell()
    gzipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(start)
    reader: Any = _Metered(gzip.GzipFile(fileobj=stream, mode="rb") if gzipped else stream)
    names: dict[str, None] = {}
    links: dict[str, tarfile.TarInfo] = {}
    total = 0
    try:
        with tarfile.open(fileobj=reader, mode="r|", tarinfo=StrictHeader, encoding="utf-8") as archive:
            for count, member in enumerate(archive, 1):
                total += max(member.size, 0)
                _check_limits(member, count, total, limits)
                reader.allowance = member.size + _MAX_HEADER_BYTES
                if (skip and skip(member)) or not (name := member_path(member.name)):
                    continue
                names[name] = None
                links.pop(name, None)
                if member.issym() or member.islnk():
                    links[name] = member
                else:
                    _write(archive, member, root / name)
                reader.allowance = _MAX_HEADER_BYTES
        while gzipped and reader.read(_CHUNK):
            pass  # gzip verifies its checksum only at the very end.
        _link(root, links)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, RecursionError) as error:
        raise ExtractionError(f"The archive is damaged, cut short or not a tar: {error}.") from error
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        clash = os.path.relpath(error.filename2 or error.filename, root)
        raise UnsafeMemberError(
            f"The archive uses {clash!r} as more than one of file, folder and link."
        ) from error
    return list(names)


def _check_limits(member: tarfile.TarInfo, count: int, total: int, limits: Limits) -> None:
    parts = member.name.strip("/").split("/")
    if count > limits.members:
        raise ExtractionError(f"The archive has more than {limits.members} members, which is the limit.")
    if total > limits.total_bytes:
        raise ExtractionError(f"The archive unpacks to over {limits.total_bytes} bytes, which is the limit.")
    if len(parts) > limits.depth:
        raise ExtractionError(f"The archive nests folders more than {limits.depth} deep, which is the limit.")
    if member.size < 0 or any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in parts):
        raise ExtractionError(f"The member {member.name[:80]!r} has an impossible name or size.")


def _write(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    if member.isdir():
        path.mkdir(parents=True, exist_ok=True)
        return
    content = archive.extractfile(member) if member.isreg() else None
    if content is None:
        raise UnsafeMemberError(f"The member {member.name!r} is a device, a pipe or another special file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as target:
        shutil.copyfileobj(content, target, _CHUNK)
    path.chmod(0o755 if member.mode & 0o100 else 0o644)


def _link(root: Path, links: dict[str, tarfile.TarInfo]) -> None:
    """Links come last, so that no file can have been written through one."""

    def refuse(name: str, why: str) -> UnsafeMemberError:
        return UnsafeMemberError(f"The link {name!r} (to {links[name].linkname!r}) {why}.")

    for name, member in sorted(links.items(), key=lambda link: link[1].issym()):
        path = root / name
        if any(parent.as_posix() in links for parent in Path(name).parents):
            raise refuse(name, "lies below another link")
        if not member.linkname or "\0" in member.linkname or os.path.isabs(member.linkname):
            raise refuse(name, "leads outside the archive")
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.islnk():
            original = root / member_path(member.linkname)
            if not original.is_file():
                raise refuse(name, "names no file of the archive")
            if original == path:
                continue
        with suppress(FileNotFoundError):
            path.unlink()
        os.link(original, path) if member.islnk() else os.symlink(member.linkname, path)
    # Only now: where one link leads can depend on another.
    for name in links:
        target = Path(os.path.realpath(root / name))
        if target != root and root not in target.parents:
            raise refuse(name, "leads outside the archive")
        try:
            os.stat(root / name)
        except FileNotFoundError:
            continue
        except OSError as error:  # A loop, or a path too long for realpath to have followed it.
            raise refuse(name, "cannot be followed") from error
