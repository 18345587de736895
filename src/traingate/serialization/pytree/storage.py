"""A tree of arrays in one file, a zip of a manifest and each leaf's bytes; now, or in the background."""

from __future__ import annotations

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traingate.serialization.pytree.arrays import as_array, describe, dtype_named, from_bytes, to_bytes
from traingate.serialization.pytree.codec import Node, decode, encode
from traingate.serialization.pytree.future import PyTreeFuture
from traingate.serialization.pytree.structure import flatten, unflatten

FORMAT = 1
_MANIFEST = "manifest.json"
# One thread, so that saves land in the order in which they were asked for.
_background = ThreadPoolExecutor(max_workers=1, thread_name_prefix="traingate-pytree")


@dataclass(frozen=True)
class ArraySpec:
    """Stands for an array in a future's `pytree`."""

    shape: tuple[int, ...]
    dtype: Any


def save(tree: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a tree of arrays to a file, whole or not at all."""
    leaves, node = flatten(tree)
    _write(node, [as_array(leaf) for leaf in leaves], Path(path), overwrite)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a tree that `save` wrote, and return it with a NumPy array for each leaf."""
    with _opened(path) as (archive, node, descriptions):
        arrays = [from_bytes(leaf, archive.read(str(index))) for index, leaf in enumerate(descriptions)]
    return unflatten(node, arrays)


def nonblocking_save(tree: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> PyTreeFuture:
    """Save a tree in the background. Its values are copied now, so that training may go on changing them."""
    leaves, node = flatten(tree)
    arrays = [as_array(leaf) for leaf in leaves]
    outline = unflatten(node, [ArraySpec(array.shape, array.dtype) for array in arrays])
    future = PyTreeFuture(_background.submit(_write, node, arrays, Path(path).absolute(), overwrite))
    future.pytree = outline
    return future


def nonblocking_load(path: str | os.PathLike[str]) -> PyTreeFuture:
    """Read a saved tree's structure now, into the future's `pytree`, and its values in the background."""
    with _opened(path) as (_, node, descriptions):
        specs = [ArraySpec(tuple(leaf["shape"]), dtype_named(leaf["dtype"])) for leaf in descriptions]
    outline = unflatten(node, specs)
    future = PyTreeFuture(_background.submit(load, Path(path).absolute()))
    future.pytree = outline
    return future


def _write(node: Node, arrays: list[Any], path: Path, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it.")
    manifest = {"format": FORMAT, "structure": encode(node), "leaves": [describe(array) for array in arrays]}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".traingate-", dir=path.parent) as staging:
        partial = Path(staging, "partial")
        with zipfile.ZipFile(partial, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
            for index, array in enumerate(arrays):
                archive.writestr(zipfile.ZipInfo(str(index)), to_bytes(array))
        partial.replace(path)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[zipfile.ZipFile, Node, list[Any]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            # We never compress, so what is read is no larger than the file.
            if any(member.compress_type or member.flag_bits & 1 for member in archive.infolist()):
                raise zipfile.BadZipFile("it is compressed or encrypted")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > FORMAT:
                raise ValueError(
                    f"{path} has format {manifest['format']}, from a newer release; upgrade traingate."
                )
            yield archive, decode(manifest["structure"]), manifest["leaves"]
    except (zipfile.BadZipFile, json.JSONDecodeError, EOFError, KeyError, RecursionError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not a saved tree: {error}.") from error
