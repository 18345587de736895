"""The payload: a tar of `manifest.json` and `model.keras`, the one format that resumes training exactly."""

from __future__ import annotations

import io
import json
import tempfile
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from traingate.serialization.bytecode.legacy import load_saved_model
from traingate.serialization.bytecode.libraries import library_for, library_of, major
from traingate.serialization.bytecode.state import (
    OWN_CLASSES,
    OptimizerStateWarning,
    note_state,
    restore_state,
)
from traingate.serialization.directory import write_tar
from traingate.serialization.extraction import extract_tar

FORMAT = 1
_MANIFEST = "manifest.json"
_MODEL = "model.keras"


def serialize_model_as_bytecode(model: Any) -> tuple[Any]:
    """Return a tuple of one uint8 array, from which `deserialize_model_from_bytecode` rebuilds the model."""
    keras = library_of(model)
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="traingate-model-") as folder:
        keras.models.save_model(model, str(Path(folder, _MODEL)))
        manifest = {
            "format": FORMAT,
            "package": keras.__name__,
            "version": keras.__version__,
            "state": note_state(model),
        }
        Path(folder, _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        write_tar(Path(folder), buffer)
    return (np.frombuffer(buffer.getvalue(), dtype=np.uint8),)


def deserialize_model_from_bytecode(array: Any, *, custom_objects: Mapping[str, Any] | None = None) -> Any:
    """Rebuild a model from the array inside the tuple that `serialize_model_as_bytecode` returned.

    If its optimizer's state did not survive, issue an OptimizerStateWarning.
    """
    is_array = isinstance(array, np.ndarray) and array.dtype == np.uint8
    if not is_array and not isinstance(array, (bytes, bytearray, memoryview)):
        raise TypeError(
            f"Expected the uint8 array from inside serialize_model_as_bytecode's tuple, not {array!r:.60}."
        )
    with tempfile.TemporaryDirectory(prefix="traingate-model-") as name:
        folder = Path(name)
        stream = io.BytesIO(array.tobytes() if is_array else array)
        extract_tar(stream, folder, skip=lambda member: member.isdir() and member.name.startswith("ram:"))
        if (folder / "saved_model.pb").is_file():
            return load_saved_model(folder, custom_objects)
        return _load(folder / _MODEL, _read_manifest(folder), custom_objects)


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] <= FORMAT:
            texts = [manifest["package"], manifest["version"]]
            lists = [manifest["state"][key] for key in ("weights", "optimizer", "seeds")]
            if {type(x) for x in texts} != {str} or {type(x) for x in lists} != {list}:
                raise TypeError("a field has the wrong type")
            (folder / _MODEL).stat()
            return manifest
    except (FileNotFoundError, IsADirectoryError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(
            f"These bytes are not a model: the tar has neither a sound {_MANIFEST} with a {_MODEL}, "
            "nor a saved_model.pb."
        ) from error
    raise ValueError(f"The payload has format {manifest['format']}, from a newer release; upgrade traingate.")


def _load(path: Path, manifest: Mapping[str, Any], custom_objects: Mapping[str, Any] | None) -> Any:
    version = manifest["version"]
    keras = library_for(version, manifest["package"])
    advice = ""
    if major(version) != major(keras.__version__):
        remedy = "Install tf-keras" if major(version) == "2" else "Use TensorFlow 2.16 or later"
        advice = (
            f"Keras {version} saved it, and this is Keras {keras.__version__}. {remedy} to read it whole."
        )
    load = partial(keras.models.load_model, str(path), custom_objects=custom_objects, safe_mode=False)
    try:
        model = _load_across_versions(load, advice) if advice else load()
    except Exception as error:  # Keras raises most built-in types, and classes of the user's raise any.
        raise ValueError(f"Cannot rebuild the model. {advice or OWN_CLASSES}\nKeras said: {error}") from error
    restore_state(model, manifest["state"], advice)
    return model


def _load_across_versions(load: Any, advice: str) -> Any:
    """The other Keras often reads the layers but not the loss or the optimizer."""
    try:
        return load()
    except Exception:
        model = load(compile=False)
    warnings.warn(f"The model came back uncompiled. {advice}", OptimizerStateWarning, stacklevel=4)
    return model
