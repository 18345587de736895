"""The golden file: one JSON document, with what a reviewer reads first and the model last."""

import datetime
import hashlib
import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from traingate.bundled import RESOURCES_DIR
from traingate.errors import UsageError
from traingate.files import write_text
from traingate.frameworks import FRAMEWORKS
from traingate.serialization.extraction import member_path
from traingate.serialization.pytree.arrays import tree_from_json

FORMAT = 1
SUFFIX = ".tfgolden"
KINDS = tuple(dict.fromkeys(kind for framework in FRAMEWORKS for kind in framework.kinds))
CALL_KEYS = ("signature", "function", "input_tensor", "output_tensor")
MAX_MODEL_BYTES = 150 * 10**6
_MAX_FILE_BYTES = 250 * 10**6
_NUMBER = (int, float)
# Each field's shape, in the order of the file. {str: X} is a mapping from any names to X.
_FIELDS: dict[str, Any] = {
    "name": str,
    "recorded": str,
    "kind": str,
    "versions": {str: str},
    "saved_by": {str: str},
    "atol": _NUMBER,
    "rtol": _NUMBER,
    "model_path": str,
    "call": {str: str},
    "imports": [str],
    "files": {str: int},
    "xla": dict,
    "inputs": dict,
    "outputs": dict,
    "model_sha256": str,
    "model": str,
}
_XLA = {"modules": [{"version": int, "stablehlo": str, "mlir": [str]}], "graph": [str]}


@dataclass(frozen=True, eq=False, repr=False)
class Golden:
    """A model with recorded inputs and outputs.

    `read_golden`, `find_goldens` and `record_goldens` make them.
    """

    path: Path
    """Where the .tfgolden file is."""
    content: Mapping[str, Any]
    """The file's whole JSON document."""
    bundled: bool = False
    """Whether it came from `bundled_goldens`. Only then can a failure to load it be a known break."""

    @property
    def name(self) -> str:
        """The name that it was recorded under, which begins each message about its replay."""
        return str(self.content["name"])

    @property
    def kind(self) -> str:
        """The model's format, such as `savedmodel` or `onnx`."""
        return str(self.content["kind"])

    @property
    def versions(self) -> dict[str, str]:
        """The versions in the image that recorded it.

        Where other versions wrote the model, those take their place.
        """
        return {**self.content["versions"], **self.content["saved_by"]}

    @cached_property
    def inputs(self) -> Any:
        """The array, or tree of arrays, that the model is called with."""
        return tree_from_json(self.content["inputs"])

    @cached_property
    def outputs(self) -> Any:
        """The array, or tree of arrays, that a replay must give again."""
        return tree_from_json(self.content["outputs"])

    def __repr__(self) -> str:
        return f"<Golden {self.name} ({self.kind})>"


def read_golden(path: str | os.PathLike[str]) -> Golden:
    """Read one .tfgolden file. One that is missing, damaged or from a newer release raises UsageError."""
    file = Path(path)
    if not file.is_file():
        raise UsageError(f"{file} is not a file.", f"Name a {SUFFIX} file made by `traingate golden record`.")
    if file.stat().st_size > _MAX_FILE_BYTES:
        raise UsageError(f"{file} is over {_MAX_FILE_BYTES:,} bytes, which is the limit for a golden.")
    data = file.read_bytes()
    if data.startswith(b"version https://git-lfs"):
        raise UsageError(f"{file} is a Git LFS pointer, not the golden itself.", "Run `git lfs pull`.")
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or type(content.get("format")) is not int or content["format"] < 1:
            raise ValueError("it has no format number")
        if content["format"] > FORMAT:
            problem = f"{file} has format {content['format']}, from a newer release; this one reads {FORMAT}."
            raise UsageError(problem, "Upgrade traingate.")
        return _checked(Golden(file, content))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{file} is damaged, or is not a golden: {str(error).rstrip('.')}.",
            "Restore it from version control, or record it again.",
        ) from error


def find_goldens(paths: Iterable[str | os.PathLike[str]]) -> list[Golden]:
    """Read each file, and the goldens in and below each folder. A folder with none is an error."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise UsageError(f"{path} does not exist.", "Name a golden, or a folder of goldens.")
        found = [file for file in sorted(path.rglob("*")) if is_golden(file)] if path.is_dir() else [path]
        if not found:
            raise UsageError(f"{path} holds no {SUFFIX} file.", "Make one with `traingate golden record`.")
        files.update({file.resolve(): file for file in found})
    return [read_golden(file) for file in files.values()]


def is_golden(path: Path) -> bool:
    """macOS leaves a `._` twin beside each file that it copies to another file system."""
    return path.suffix == SUFFIX and not path.name.startswith("._") and not path.is_dir()


def bundled_goldens() -> list[Golden]:
    """Return the goldens that ship with traingate."""
    return [replace(golden, bundled=True) for golden in find_goldens([RESOURCES_DIR / "goldens"])]


def new_golden(path: Path, fields: Mapping[str, Any]) -> Golden:
    content = {**fields, "model_sha256": _digest(fields["model"])}
    return _checked(Golden(path, {"format": FORMAT, **{key: content[key] for key in _FIELDS}}))


def write_golden(golden: Golden) -> None:
    write_text(golden.path, json.dumps(golden.content, indent=1) + "\n")


def is_tolerance(value: float) -> bool:
    """NaN and infinity would let every value pass."""
    return 0 <= value < 1e300


def _checked(golden: Golden) -> Golden:
    content = golden.content
    for key, shape in _FIELDS.items():
        if key not in content or not _fits(content[key], shape):
            raise ValueError(f"`{key}` is missing or has the wrong type")
    datetime.date.fromisoformat(content["recorded"])
    member_path(content["model_path"])
    faults = {
        f"`kind` is not one of {', '.join(KINDS)}": golden.kind not in KINDS,
        "`call` has an unknown key": not set(content["call"]) <= set(CALL_KEYS),
        "`xla` is malformed": bool(content["xla"]) and not _fits(content["xla"], _XLA),
        "a tolerance is negative or not finite": not all(is_tolerance(content[k]) for k in ("atol", "rtol")),
        "the model's base64 does not match its checksum": _digest(content["model"])
        != content["model_sha256"],
    }
    if any(faults.values()):
        raise ValueError(next(fault for fault, found in faults.items() if found))
    _ = golden.inputs, golden.outputs
    if not any(math.prod(leaf["shape"]) for leaf in content["outputs"]["leaves"]):
        raise ValueError("it has no output values to compare")
    return golden


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if not isinstance(shape, dict):
        return isinstance(value, shape) and not isinstance(value, bool)
    if not isinstance(value, dict):
        return False
    if str in shape:
        return all(_fits(item, shape[str]) for item in value.values())
    return all(key in value and _fits(value[key], inner) for key, inner in shape.items())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
