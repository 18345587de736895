"""The shapes of SageMaker's requests, from the files that botocore ships."""

import functools
import gc
import importlib.util
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isal import igzip

Shapes = Mapping[str, Any]


def service_shapes() -> Shapes:
    return _load("sagemaker/2017-07-24")


def runtime_shapes() -> Shapes:
    return _load("sagemaker-runtime/2017-05-13")


@functools.cache
def _load(service: str) -> Shapes:
    """Importing botocore's own loader and reading with it takes several times as long."""
    package = importlib.util.find_spec("botocore")
    assert package
    assert package.origin
    packed = Path(package.origin).parent / "data" / service / "service-2.json.gz"
    if packed.is_file():
        with _collector_paused():
            return dict(json.loads(igzip.decompress(packed.read_bytes()))["shapes"])
    from botocore.loaders import Loader  # A distribution's package may keep the files otherwise.

    return dict(Loader().load_data(f"{service}/service-2")["shapes"])


@contextmanager
def _collector_paused() -> Iterator[None]:
    """So many new objects would set off a search of all that the SDK has imported, and none is garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
