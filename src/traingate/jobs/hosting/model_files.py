"""Lay a model out as the service does before it starts the container."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traingate.causes.diagnosis import Diagnosis
from traingate.container_paths import MODEL_FOLDER
from traingate.errors import UsageError
from traingate.jobs.hosting.start_error import StartError
from traingate.runner.storage import Storage, download_all, join, local_path
from traingate.serialization.extraction import ExtractionError, extract_tar

_MORE_SOURCES = "/opt/ml/additional-model-data-sources"
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class ModelSource:
    target: str
    uri: str
    packed: bool


def model_sources(container: Mapping[str, Any], storage: Storage) -> list[ModelSource]:
    """Refuse now what is not there. A container may go without a model."""
    sources = list(_named_sources(container))
    for source in sources:
        path = local_path(source.uri)
        found = (
            path.exists()
            if path
            else storage.exists(source.uri)
            if source.packed
            else storage.list(source.uri)
        )
        if not found or source.uri == "file://":
            raise UsageError(
                f"The model {path or source.uri} does not exist.",
                "Give a model.tar.gz, or a folder that holds the model's files.",
            )
    return sources


def _named_sources(container: Mapping[str, Any]) -> Iterator[ModelSource]:
    if uri := container.get("ModelDataUrl"):
        path = local_path(uri)
        yield ModelSource(MODEL_FOLDER, uri, packed=not (path and path.is_dir()))
    described = {MODEL_FOLDER: container.get("ModelDataSource", {}).get("S3DataSource")}
    for more in container.get("AdditionalModelDataSources", ()):
        described[f"{_MORE_SOURCES}/{more['ChannelName']}"] = more["S3DataSource"]
    for target, source in described.items():
        if source:
            uri = join(source["S3Uri"], "") if source["S3DataType"] == "S3Prefix" else source["S3Uri"]
            yield ModelSource(target, uri, packed=source["CompressionType"] == "Gzip")


def lay_out(
    source: ModelSource, folder: Path, storage: Storage, raise_if_aborted: Callable[[], None]
) -> list[str]:
    """Fill a new folder, which any user in the image can read, and return the paths in it."""
    if source.packed:
        _unpack(source.uri, folder, storage, raise_if_aborted)
    else:
        objects = storage.list(source.uri)
        download_all(storage, objects, folder, raise_if_aborted)
        for stored in objects:
            if original := local_path(stored.uri):  # Packing the folder would keep a program's mode.
                shutil.copymode(original, folder / stored.key)
    names = []
    folder.chmod(0o755)
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in (*folders, *files)):
            names.append(os.path.relpath(path, folder))
            if not stat.S_ISLNK(mode := os.lstat(path).st_mode):
                os.chmod(path, 0o755 if mode & stat.S_IXUSR else 0o644)
    return names


def _unpack(uri: str, folder: Path, storage: Storage, raise_if_aborted: Callable[[], object]) -> None:
    name = local_path(uri) or uri
    remedy = (
        "Pack the model's files with `tar -czf model.tar.gz -C FOLDER .`; `traingate inspect` tells more."
    )
    with storage.open(uri) as stream:
        if stream.read(len(_GZIP_MAGIC)) != _GZIP_MAGIC:
            problem = f"The model {name} is not a gzip tar, which is all that the service unpacks."
            raise StartError(Diagnosis("bad-archive", problem, remedy))
    try:
        with storage.open(uri) as stream:
            extract_tar(stream, folder, skip=lambda _: bool(raise_if_aborted()))
    except ExtractionError as error:
        raise StartError(
            Diagnosis("bad-archive", f"The model {name} cannot be unpacked. {error}", remedy)
        ) from error
