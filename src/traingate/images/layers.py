"""Visit every file of every layer once, including those that a later layer deleted."""

import io
import json
import os
import posixpath
import tarfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from traingate.daemon.client import connect, docker_errors
from traingate.errors import InfrastructureError, UndecidedError
from traingate.images.identity import Image

Summary = TypeVar("Summary")
_CHUNK_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class LayerFile:
    """A regular file. It can be opened only until the next one is asked for."""

    path: str
    size: int
    open: Callable[[], IO[bytes]]


def summarise_layers(image: Image, summarise: Callable[[Iterator[LayerFile]], Summary]) -> list[Summary]:
    """Return `summarise(files)` for each layer, lowest first."""
    if folders := layer_folders(image):
        try:
            return [summarise(_files_in_folder(folder)) for folder in folders]
        except OSError:
            pass  # Some of the daemon's files are closed to this user, but the daemon can export them.
    docker = connect()
    url = f"{docker.base_url}/v{docker.api_version}/images/{image.id}/get"
    # With no time limit, unlike docker-py's own call: the daemon copies the whole image before it answers.
    with docker_errors(f"export {image.reference}"), docker.get(url, stream=True, timeout=None) as response:
        response.raise_for_status()
        return summarise_export(response.iter_content(2**20), summarise)


def layer_folders(image: Image) -> list[Path]:
    """Find where an overlay driver keeps the layers: reading them there is far quicker than an export."""
    driver = image.attributes.get("GraphDriver") or {}
    places = driver.get("Data") or {}
    if driver.get("Name") not in ("overlay2", "fuse-overlayfs") or not places.get("UpperDir"):
        return []
    top_first = [places["UpperDir"], *filter(None, places.get("LowerDir", "").split(":"))]
    if len(top_first) != len(image.diff_ids) or not all(map(os.path.isdir, top_first)):
        return []
    return [Path(folder) for folder in reversed(top_first)]


def _files_in_folder(root: Path) -> Iterator[LayerFile]:
    prefix = len(str(root))
    pending = [str(root)]
    while pending:
        with os.scandir(pending.pop()) as listing:
            entries = list(listing)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif entry.is_file(follow_symlinks=False) and not entry.name.startswith(".wh."):
                size = entry.stat(follow_symlinks=False).st_size
                yield LayerFile(entry.path[prefix:], size, partial(io.FileIO, entry.path))


def summarise_export(
    chunks: Iterable[bytes], summarise: Callable[[Iterator[LayerFile]], Summary]
) -> list[Summary]:
    """Read the output of `docker save`, in its old layout or the OCI one, without storing it."""
    summaries: dict[str, Summary] = {}
    aliases: dict[str, str] = {}
    manifest: list[dict[str, Any]] = []
    try:
        with tarfile.open(fileobj=_ChunkReader(chunks), mode="r|", bufsize=_CHUNK_BYTES) as export:
            for member in export:
                if member.issym():
                    folder = posixpath.dirname(member.name)
                    aliases[member.name] = posixpath.normpath(posixpath.join(folder, member.linkname))
                elif member.name == "manifest.json":
                    manifest = json.load(_content(export, member))
                elif member.isfile() and (layer := _as_tar(_content(export, member))):
                    with layer:
                        summaries[member.name] = summarise(_files_in_tar(layer))
    except (tarfile.TarError, EOFError) as error:
        raise InfrastructureError(
            f"Docker's export of the image broke off: {error}.", "Try again."
        ) from error
    if not manifest:
        raise InfrastructureError("Docker's export of the image ended before its manifest.", "Try again.")
    names = [aliases.get(name, name) for name in manifest[0]["Layers"] or []]
    if unread := [name for name in names if name not in summaries]:
        raise UndecidedError(
            f"The layer {unread[0]} is not a tar archive that this Python can read.",
            "Build the image with gzip or uncompressed layers.",
        )
    return [summaries[name] for name in names]


def _as_tar(stream: IO[bytes]) -> tarfile.TarFile | None:
    """The manifest comes last, so layers are told from the JSON files beside them by trying."""
    try:
        return tarfile.open(fileobj=stream, mode="r|*", bufsize=_CHUNK_BYTES)
    except (tarfile.ReadError, tarfile.CompressionError):
        return None


def _files_in_tar(layer: tarfile.TarFile) -> Iterator[LayerFile]:
    for member in layer:
        if member.isfile() and not posixpath.basename(member.name).startswith(".wh."):
            path = posixpath.normpath("/" + member.name.lstrip("/"))
            yield LayerFile(path, member.size, partial(_content, layer, member))


def _content(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return cast(IO[bytes], archive.extractfile(member))


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._current = io.BytesIO()

    def read(self, size: int = -1) -> bytes:
        if data := self._current.read(size):
            return data
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.read(size)
