"""Read a user's file within a limit, and write one so that readers never see a part of it."""

import hashlib
import itertools
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from traingate.errors import UsageError

_DESCRIPTORS = "/proc/self/fd"
_RUN = secrets.token_hex(4)
MAX_DEPTH = 256
MAX_PATH_BYTES = 2048


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def read_limited(path: Path, limit: int, name: str, remedy: str) -> bytes:
    """`name` is what a refusal calls the file, such as "the policy a.toml"."""
    try:
        with path.open("rb") as stream:
            content = stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.", remedy) from error
    if len(content) > limit:
        raise UsageError(f"Cannot read {name}: it is over {limit / 2**20:g} MiB.", remedy)
    return content


def too_deep(relative_path: str, *, slack: int = 0) -> bool:
    """Past these limits, a walk of the tree meets those of Python's stack and of the system's paths."""
    return (
        relative_path.count("/") >= MAX_DEPTH + slack
        or len(os.fsencode(relative_path)) > MAX_PATH_BYTES + slack
    )


def names_aside(name: str) -> Iterator[str]:
    """What an earlier result may be renamed to, in order of preference."""
    return (f"{name}.previous-{number}" for number in itertools.count(1))


def set_aside(path: Path) -> Path:
    return path.rename(next(name for name in names_aside(str(path)) if not os.path.lexists(name)))


def partial_name(unique: str) -> str:
    """What this process calls a file or folder until it is whole. With "*", the pattern of all such names."""
    return f".traingate-{_RUN}-{os.getpid()}-{unique}.partial"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(partial_name(secrets.token_hex(6)))
    try:
        nameless = _open_nameless(path.parent)
        with nameless or partial.open("xb") as stream:
            yield stream
            if nameless:
                _give_name(nameless, partial)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _open_nameless(folder: Path) -> BinaryIO | None:
    """On Linux a file can be written before it has a name, so even `kill -9` leaves no part of it."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir(_DESCRIPTORS):
        return None
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    except OSError:
        return None


def _give_name(stream: BinaryIO, path: Path) -> None:
    descriptors = os.open(_DESCRIPTORS, os.O_RDONLY)
    try:
        os.link(str(stream.fileno()), path, src_dir_fd=descriptors, follow_symlinks=True)
    finally:
        os.close(descriptors)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))
