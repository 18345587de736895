"""HDF5 datasets as tensors, for both of Keras's formats. This runs only in the worker process."""

import io
import itertools
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from traingate.artifacts.findings import DamageError
from traingate.artifacts.formats.reading import BLOCK_BYTES, Piece, Reading, Tensor
from traingate.artifacts.formats.stored import Extent
from traingate.artifacts.formats.training_state import is_keras_state
from traingate.artifacts.records import Weight
from traingate.serialization import errors, hdf5


@contextmanager
def hdf5_damage(what: str) -> Iterator[None]:
    try:
        yield
    except errors.ModelFileError as error:
        ids = {errors.OutsideLinkError: "model.external-link", errors.TooLargeError: "model.limit"}
        raise DamageError(ids.get(type(error), "model.incomplete"), f"{what}: {error.problem}") from error
    # h5py spreads the library's errors over all of these.
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, MemoryError, ArithmeticError) as error:
        state = "cut short" if "truncated file" in str(error) else "damaged"
        raise DamageError("model.corrupt", f"{what} is {state}: {error}.") from error


def open_file(path: Path, reading: Reading) -> Any:
    return reading.cleanup.enter_context(h5py.File(path, "r", locking=False))


def open_part(extent: Extent, reading: Reading) -> Any:
    """Open an HDF5 file where it lies inside another file."""
    stream = reading.cleanup.enter_context(extent.open())
    return reading.cleanup.enter_context(h5py.File(_Window(stream, extent), "r"))


class _Window(io.RawIOBase):
    """To its reader, the stream begins and ends where the extent does."""

    def __init__(self, stream: Any, extent: Extent) -> None:
        self._stream, self._start, self._end = stream, extent.start, extent.start + extent.size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: self._start, io.SEEK_CUR: self._stream.tell(), io.SEEK_END: self._end}
        return int(self._stream.seek(origins[whence] + offset)) - self._start

    def readinto(self, buffer: Any) -> int:
        left = max(0, self._end - self._stream.tell())
        return int(self._stream.readinto(memoryview(buffer)[:left]))


def all_objects(file: Any, reading: Reading) -> dict[str, Any]:
    return hdf5.walk(file, reading.limits, reading.tick)


def add_tensor(name: str, dataset: Any, reading: Reading, *, optimizer: bool) -> None:
    reading.tick()
    if not hdf5.is_written(dataset):
        raise DamageError("model.incomplete", f"{reading.path}: {name} has a shape but no data.")
    numeric = dataset.dtype.kind in "biufc" or hdf5.is_bfloat16(dataset)
    dtype = "bfloat16" if hdf5.is_bfloat16(dataset) else dataset.dtype.name if numeric else "opaque"
    weight = Weight(name, dataset.shape, "string" if dataset.dtype.kind in "OS" else dtype, optimizer)

    def blocks() -> Iterator[Any]:
        with hdf5_damage(f"{name} in {reading.path}"):
            _require_filters(dataset, f"{name} in {reading.path}")
            for selection in _selections(dataset.shape, dataset.dtype.itemsize):
                yield hdf5.read_values(dataset, selection)

    def pieces() -> Iterator[Piece]:
        if numeric:
            yield (), blocks()

    reading.tensors.append(Tensor(weight, pieces))


def add_positional_weights(objects: dict[str, Any], reading: Reading) -> None:
    """Read the layout of `.keras` and `.weights.h5`, where a weight's name is its position."""
    datasets = [name for name, item in objects.items() if isinstance(item, h5py.Dataset)]
    for name in sorted(datasets, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)):
        add_tensor(name, objects[name], reading, optimizer=is_keras_state(name))


def _selections(shape: tuple[int, ...], item_bytes: int) -> Iterator[tuple[Any, ...]]:
    """Cut a dataset, in row-major order, into parts of about BLOCK_BYTES."""
    if math.prod(shape) * item_bytes <= BLOCK_BYTES:
        yield ()
        return
    axis = next(
        axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) * item_bytes <= BLOCK_BYTES
    )
    rows = BLOCK_BYTES // (math.prod(shape[axis + 1 :]) * item_bytes)
    for outer in itertools.product(*map(range, shape[:axis])):
        for start in range(0, shape[axis], rows):
            yield (*outer, slice(start, start + rows))


def _require_filters(dataset: Any, what: str) -> None:
    properties = dataset.id.get_create_plist()
    for number in range(properties.get_nfilters()):
        code = properties.get_filter(number)[0]
        if not h5py.h5z.filter_avail(code):
            raise DamageError(
                "model.not-checked", f"{what} is compressed with HDF5 plugin {code}, so was not read."
            )
