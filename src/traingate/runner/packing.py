"""Merge the hosts' folders and pack them in one pass. Links and special files are never opened."""

import filecmp
import os
import stat
import tarfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from isal import igzip_threaded

from traingate.machine import usable_cores
from traingate.runner.storage import CHUNK_BYTES, refuse_too_deep
from traingate.runner.threads import start_thread
from traingate.text import some

_THREADS_PAY_FROM_BYTES = 16 * 2**20
_MAX_THREADS = 8


class Entry(NamedTuple):
    host: str
    path: str
    mode: int
    size: int
    mtime: int


@dataclass
class MergedTree:
    entries: dict[str, Entry] = field(default_factory=dict)
    """By member name. A folder comes before what it holds."""
    clashes: dict[str, list[str]] = field(default_factory=dict)
    special_files: list[str] = field(default_factory=list)

    @property
    def empty(self) -> bool:
        return all(stat.S_ISDIR(entry.mode) for entry in self.entries.values())

    @property
    def links(self) -> list[str]:
        return [name for name, entry in self.entries.items() if stat.S_ISLNK(entry.mode)]

    def warnings(self, subject: str, *, links: str) -> list[str]:
        """`links` says what becomes of them."""
        clashes = [f"{name} ({', '.join(hosts)})" for name, hosts in self.clashes.items()]
        return [
            f"{subject} has {what}: {some(names)}."
            for names, what in (
                (clashes, "paths where hosts wrote different content; the first host's is kept"),
                (self.links, f"links, {links}"),
                (self.special_files, "special files, which are left out"),
            )
            if names
        ]


def merge_folders(folders: Mapping[str, Path], what: str = "The folder") -> MergedTree:
    """Where hosts disagree about a path, the first host wins and the clash is noted."""
    tree = MergedTree()
    for host, root in folders.items():
        pending = [(str(root), "")] if root.is_dir() and not root.is_symlink() else []
        while pending:
            folder, prefix = pending.pop()
            for child in sorted(os.listdir(folder)):
                path, name = f"{folder}/{child}", prefix + child
                refuse_too_deep(name, what)
                status = os.lstat(path)
                entry = Entry(host, path, status.st_mode, status.st_size, int(status.st_mtime))
                if stat.S_IFMT(entry.mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    tree.special_files.append(name)
                    continue
                first = tree.entries.setdefault(name, entry)
                if first is not entry and not _same(first, entry):
                    tree.clashes.setdefault(name, [first.host]).append(host)
                elif stat.S_ISDIR(entry.mode):
                    pending.append((path, f"{name}/"))
    return tree


def _same(first: Entry, second: Entry) -> bool:
    if stat.S_IFMT(first.mode) != stat.S_IFMT(second.mode):
        return False
    if stat.S_ISLNK(first.mode):
        return os.readlink(first.path) == os.readlink(second.path)
    return stat.S_ISDIR(first.mode) or filecmp.cmp(first.path, second.path, shallow=False)


class _DeferredErrors:
    """ISA-L's writer thread would hang on a failed write, so the error is kept for the packing thread."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._error: OSError | None = None

    def write(self, data: bytes) -> int:
        if self._error is None:
            try:
                self._stream.write(data)
            except OSError as error:
                self._error = error
        return len(data)

    def flush(self) -> None:
        """The stream's owner flushes it."""

    def check(self) -> None:
        if self._error is not None:
            raise self._error


def write_archive(tree: MergedTree, stream: BinaryIO, raise_if_aborted: Callable[[], None]) -> None:
    """Move the tree's files into a tar.gz. `raise_if_aborted` is called between chunks, and may raise to give up.

    A large file is removed as soon as it is packed, so that the disk need not hold the model twice.
    """
    large = sum(entry.size + tarfile.BLOCKSIZE for entry in tree.entries.values()) > _THREADS_PAY_FROM_BYTES
    threads = min(usable_cores(), _MAX_THREADS) if large else 0
    sink: Any = _DeferredErrors(stream)
    # Level 1 packs weights as small as gzip -9 does; level 0 makes them larger than they were.
    with (
        ExitStack() as removals,
        igzip_threaded.open(sink, "wb", compresslevel=1, threads=threads) as archive,
    ):
        for name, entry in tree.entries.items():
            archive.write(_header(name, entry))
            if stat.S_ISREG(entry.mode):
                with open(entry.path, "rb", buffering=0) as file:
                    while chunk := file.read(min(CHUNK_BYTES, entry.size)):
                        archive.write(chunk)
                        sink.check()
                        raise_if_aborted()
                archive.write(bytes(-entry.size % tarfile.BLOCKSIZE))
                if entry.size >= _THREADS_PAY_FROM_BYTES:
                    removals.callback(start_thread(partial(_remove, entry.path)).join)
        archive.write(bytes(2 * tarfile.BLOCKSIZE))
    sink.check()


def _remove(path: str) -> None:
    with suppress(OSError):  # Then it goes with its folder.
        os.unlink(path)


def _header(name: str, entry: Entry) -> bytes:
    member = tarfile.TarInfo(name)
    member.mode, member.mtime = entry.mode & 0o777, entry.mtime
    if stat.S_ISDIR(entry.mode):
        member.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(entry.mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(entry.path)
    else:
        member.size = entry.size
    return member.tobuf(tarfile.PAX_FORMAT)
