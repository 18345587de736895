"""Read the inputs, or the known outputs, that a user gives for a golden."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from traingate.errors import UsageError
from traingate.goldens.files import MAX_MODEL_BYTES
from traingate.serialization.pytree.codec import check_depth
from traingate.serialization.pytree.structure import flatten, unflatten

_FORMS = "Give a .npy array, a .npz of arrays by name, or JSON: nested lists, or an object of them by name."


def read_values(path: Path) -> Any:
    if not path.is_file():
        raise UsageError(f"{path} is not a file.", _FORMS)
    try:
        _check_size(path.stat().st_size)
        if path.suffix.lower() == ".npy":
            return np.array(
                np.load(path, mmap_mode="r")
            )  # Mapping refuses a shape that the file cannot fill.
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                _check_size(sum(member.file_size for member in archive.infolist()))
            with np.load(path) as arrays:
                return dict(arrays)
        return _arrays(json.loads(path.read_bytes()), depth=0)
    except (ValueError, EOFError, MemoryError, RecursionError, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot read arrays from {path}: {str(error).rstrip('.')}.", _FORMS) from error


def conform(known: Any, outputs: Any) -> Any:
    """Give known values the structure and the types of the model's outputs. Shapes stay, to be compared."""
    (values, given), (arrays, wanted) = flatten(known), flatten(outputs)
    names_differ = bool(given.keys and wanted.keys) and given.keys != wanted.keys
    if len(values) != len(arrays) or names_differ:
        raise UsageError(
            f"The model has {len(arrays)} outputs {list(wanted.keys)}, but the expected values are "
            f"{len(values)} {list(given.keys)}.",
            "Give one array for each output, under the output's name.",
        )
    try:
        cast = [_cast(np.asarray(value), array) for value, array in zip(values, arrays, strict=True)]
    except (TypeError, ValueError) as error:
        raise UsageError(f"The expected values are not of the outputs' types: {error}", _FORMS) from error
    return unflatten(wanted, cast)


def _cast(value: Any, like: Any) -> Any:
    if like.dtype.hasobject and value.dtype.kind == "U":
        value = np.char.encode(value)
    cast = value.astype(like.dtype)
    if like.dtype.kind in "biu" and np.any(cast != value):
        raise ValueError(f"they do not fit {like.dtype.name}")
    return cast


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ValueError(f"it holds over {MAX_MODEL_BYTES:,} bytes, and a few rows are enough")


def _arrays(value: Any, depth: int) -> Any:
    check_depth(depth)
    if isinstance(value, dict):
        return {key: _arrays(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return [_arrays(item, depth + 1) for item in value]
    array = np.array(value)
    mixed = array.dtype.kind == "U" and not all(isinstance(x, str) for x in np.array(value, object).flat)
    if array.dtype.hasobject or mixed or not array.size:
        raise ValueError("an array is empty, holds null, or mixes numbers and text")
    return array
