"""Read and write file:// and s3:// locations as the same kind of object store."""

import fcntl
import functools
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from traingate import aws
from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError, UndecidedError, UsageError
from traingate.files import MAX_DEPTH, MAX_PATH_BYTES, partial_name, replacing, too_deep
from traingate.text import shortened

_FICLONE = 0x40049409  # Linux's reflink request; the fcntl module names it only from Python 3.12.
CHUNK_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class StoredObject:
    key: str
    """The path relative to the location that was listed."""
    uri: str


def local_path(uri: str) -> Path | None:
    return Path(uri.removeprefix("file://")).absolute() if uri.startswith("file://") else None


def join(uri: str, *parts: str) -> str:
    return "/".join([uri.removesuffix("/"), *parts])


def note_partials(workspace: Workspace, uri: str, *, nested: bool = True) -> None:
    """Let `clean` find what a killed run was still writing in a user's folder."""
    if folder := local_path(uri):
        workspace.note("partials", {"folder": str(folder), "pattern": "**/" * nested + partial_name("*")})


def refuse_too_deep(relative_path: str, what: str, error: type[TraingateError] = UndecidedError) -> None:
    if too_deep(relative_path):
        raise error(
            f"{what} has folders nested over {MAX_DEPTH} deep, or a path of over {MAX_PATH_BYTES} bytes: "
            f"{shortened(relative_path, 80)}",
            "Look for a folder that is copied into itself, and keep the tree flatter.",
        )


class Storage:
    def __init__(self, s3_client: Any = None) -> None:
        self._given_client = s3_client

    @functools.cached_property
    def _s3(self) -> Any:
        return self._given_client or aws.client("s3")

    def list(self, uri: str) -> list[StoredObject]:
        """Return the objects at a folder, file or key prefix, sorted by key."""
        path = local_path(uri)
        found = self._list_s3(uri) if path is None else _list_local(path)
        return sorted(found, key=lambda stored: stored.key)

    def _list_s3(self, uri: str) -> Iterator[StoredObject]:
        bucket, prefix = aws.split_s3_uri(uri)
        folder, parent = prefix.rstrip("/") + "/", prefix[: prefix.rfind("/") + 1]
        for key, _ in aws.list_s3(self._s3, bucket, prefix):
            if not key.endswith("/"):
                relative = key.removeprefix(folder if key.startswith(folder) else parent)
                yield StoredObject(safe_key(relative, uri), f"s3://{bucket}/{key}")

    def open(self, uri: str) -> BinaryIO:
        return path.open("rb") if (path := local_path(uri)) else aws.open_s3(self._s3, uri)

    def exists(self, uri: str) -> bool:
        """Whether there is an object of exactly this name, or a folder."""
        return any(f"{stored.uri}/".startswith(f"{uri}/") for stored in self.list(uri))

    def download(self, uri: str, target: Path) -> None:
        if path := local_path(uri):
            clone_file(path, target)
            return
        with aws.aws_errors(f"download {uri}"):
            self._s3.download_file(*aws.split_s3_uri(uri), str(target))

    def upload(self, stream: BinaryIO, uri: str) -> None:
        if path := local_path(uri):
            with replacing(path) as target:
                shutil.copyfileobj(stream, target, CHUNK_BYTES)
            return
        with aws.aws_errors(f"upload {uri}"):
            self._s3.upload_fileobj(stream, *aws.split_s3_uri(uri))

    def delete(self, uri: str) -> None:
        if path := local_path(uri):
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
            return
        bucket, key = aws.split_s3_uri(uri)
        with aws.aws_errors(f"delete {uri}"):
            self._s3.delete_object(Bucket=bucket, Key=key)

    def require_writable(self, uri: str, field: str) -> None:
        """Find out now, not after hours of training, that the results have nowhere to go."""
        if uri == "file://":
            raise UsageError(f"{field} names no folder.", "Write the folder's path after file://.")
        path = local_path(uri)
        if path is None:
            bucket, prefix = aws.split_s3_uri(uri)
            with aws.aws_errors(f"reach {uri} ({field})"):
                self._s3.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)
            return
        nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(
                f"{field}: {nearest} is not a folder that this user can write.", "Choose another."
            )


def safe_key(key: str, origin: str) -> str:
    parts = PurePosixPath(key.lstrip("/")).parts
    if not parts or ".." in parts or "\0" in key:
        raise UsageError(f"{origin} has the key {key!r}, which is no path within a folder.", "Rename it.")
    return "/".join(parts)


def _list_local(path: Path) -> Iterator[StoredObject]:
    if path.is_file():
        yield StoredObject(path.name, f"file://{path}")
    elif path.is_dir():
        yield from _list_folder(str(path), "", (os.path.realpath(path),))


def _list_folder(folder: str, prefix: str, ancestors: tuple[str, ...]) -> Iterator[StoredObject]:
    """Links in a user's own folder are followed, as they would be by an upload to S3."""
    refuse_too_deep(prefix.removesuffix("/"), ancestors[0], UsageError)
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        if entry.is_dir():
            real = os.path.realpath(entry.path)
            if real in ancestors:
                raise UsageError(f"{entry.path} is a link to a folder that contains it.", "Remove the link.")
            yield from _list_folder(entry.path, f"{prefix}{entry.name}/", (*ancestors, real))
        elif entry.is_file():
            yield StoredObject(prefix + entry.name, f"file://{entry.path}")
        elif entry.is_symlink() and not os.path.exists(entry.path):
            raise UsageError(f"{entry.path} is a link to nothing.", "Repair or remove the link.")


def clone_file(source: Path, target: Path) -> None:
    """Share the blocks copy-on-write where the file system can (XFS, Btrfs, ZFS); else copy them."""
    with source.open("rb") as original, target.open("wb") as copy:
        try:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
        except OSError:
            pass
        else:
            return
    target.unlink()  # ext4 would take a second opening for a rewrite, and send the whole copy to the disk.
    shutil.copyfile(source, target)


def open_regular_file(path: str | Path, dir_fd: int | None = None) -> BinaryIO | None:
    """Open what a container wrote, unless it is missing, a link or a special file."""
    try:
        if not stat.S_ISREG(os.lstat(path, dir_fd=dir_fd).st_mode):
            return None
        # The flags cover a running container that swaps the file after the test above.
        return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=dir_fd), "rb")
    except FileNotFoundError:
        return None


def make_shared_folder(folder: Path) -> Path:
    """Make a folder and its missing parents, writable by whichever user the image runs as."""
    if not folder.is_dir():
        make_shared_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o777)
    return folder


def download_all(
    storage: Storage,
    objects: "list[StoredObject]",
    folder: Path,
    raise_if_aborted: Callable[[], None] = lambda: None,
) -> None:
    """Give a container its own writable copy of the objects."""
    make_shared_folder(folder)
    for stored in objects:
        raise_if_aborted()
        target = folder / stored.key
        make_shared_folder(target.parent)
        storage.download(stored.uri, target)
        target.chmod(0o666)
