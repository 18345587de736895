"""Find the objects that a job transforms, and read them."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from isal import igzip, isal_zlib

from traingate.errors import InfrastructureError, UndecidedError, UsageError
from traingate.jobs.transform.batch import BLOCK_BYTES, ObjectError
from traingate.runner.manifests import read_manifest
from traingate.runner.storage import Storage, StoredObject, local_path, refuse_too_deep


def find_inputs(request: Mapping[str, Any], storage: Storage) -> list[StoredObject]:
    source = request["TransformInput"]["DataSource"]["S3DataSource"]
    uri, path = source["S3Uri"], local_path(source["S3Uri"])
    if path is not None and (uri == "file://" or not os.path.exists(path)):
        raise UsageError(
            f"TransformInput: {uri} does not exist.", "Give the folder or file that holds the data."
        )
    try:
        if source["S3DataType"] == "ManifestFile":
            named = (part for sample in read_manifest(storage, uri) for part in sample)
            objects = list(dict.fromkeys(part for part in named if isinstance(part, StoredObject)))
        else:
            objects = storage.list(uri)
    except OSError as error:
        raise UsageError(f"TransformInput cannot be read: {error}.", "Check its permissions.") from error
    if not objects:
        raise UsageError(f"TransformInput: there are no objects in {uri}.", "Check the location.")
    for stored in objects:
        refuse_too_deep(stored.key, uri, UsageError)
    return objects


@contextmanager
def open_input(
    storage: Storage, uri: str, *, gzipped: bool, raise_if_halted: Callable[[], None]
) -> Iterator[io.BufferedReader]:
    with ExitStack() as stack:
        with _read_errors():
            stream: Any = stack.enter_context(storage.open(uri))
        if gzipped:
            stream = stack.enter_context(igzip.IGzipFile(fileobj=stream, mode="rb"))
        yield stack.enter_context(io.BufferedReader(_Input(stream, raise_if_halted), BLOCK_BYTES))


class _Input(io.RawIOBase):
    """Tells a fault of the object from one of our own disk, and lets a stop cut a long read short."""

    def __init__(self, stream: io.BufferedIOBase, raise_if_halted: Callable[[], None]) -> None:
        self._stream, self._raise_if_halted = stream, raise_if_halted

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._raise_if_halted()
        with _read_errors():
            return self._stream.readinto(buffer)


@contextmanager
def _read_errors() -> Iterator[None]:
    try:
        yield
    except (igzip.BadGzipFile, EOFError, isal_zlib.error) as error:
        raise ObjectError(f"CompressionType is Gzip, but the object cannot be unpacked: {error}.") from error
    except OSError as error:
        raise ObjectError(f"The object cannot be read: {error.strerror or error}.") from error
    except InfrastructureError:
        raise
    except UndecidedError as error:
        raise ObjectError(error.problem) from error
