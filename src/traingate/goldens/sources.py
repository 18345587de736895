"""What to record, and how it is laid out for the probe."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from traingate.artifacts import Model, ModelArchive
from traingate.errors import TraingateError, UsageError
from traingate.frameworks import FRAMEWORKS
from traingate.frameworks.arrays import NUMPY
from traingate.frameworks.records import Framework
from traingate.goldens.files import CALL_KEYS, KINDS, MAX_MODEL_BYTES, is_tolerance
from traingate.probes.models import leading_models, loaders_for
from traingate.probes.runner import copy_for_container
from traingate.probes.tasks import reference, with_frameworks
from traingate.serialization.pytree.arrays import tree_to_json
from traingate.text import human_size

_CALL_KEYS_OF = {"savedmodel": {"signature", "function"}, "checkpoint": {"input_tensor", "output_tensor"}}


@dataclass(frozen=True, kw_only=True, eq=False)
class Recording:
    """What `record_goldens` is to record. The fields are the options of `traingate golden record`."""

    source: str | os.PathLike[str]
    """A model.tar.gz, a saved model, or a .py script that builds a model."""
    output: str | os.PathLike[str] = "goldens"
    """The folder to write the golden in, or the path of a .tfgolden file."""
    name: str | None = None
    """The golden's name; by default it is taken from the output file or else from the source."""
    kind: str | None = None
    """The format in which to save a script's model, or of the model to take from an archive."""
    model: str | None = None
    """The path of the model to take from an archive that holds several."""
    builder: str = "build"
    """The name of the script's function that builds the model."""
    inputs: Any = None
    """An array, or a tree of arrays, to call the model with; by default the script's, or made-up ones."""
    expected: Any = None
    """Outputs that are known from earlier, to be stored in place of those that the model gives now."""
    signature: str | None = None
    """The signature through which to call a SavedModel; by default `serving_default`."""
    function: str | None = None
    """A SavedModel's function to call in place of a signature."""
    input_tensor: str | None = None
    """The tensor to feed in a checkpoint's graph; by default `x:0`."""
    output_tensor: str | None = None
    """The tensor to fetch from a checkpoint's graph; by default `y:0`."""
    imports: Sequence[str] = ()
    """Modules of the image to import before each load, such as those that register custom layers."""
    atol: float = 1e-5
    """The absolute tolerance with which a replay compares the outputs."""
    rtol: float = 1e-4
    """The relative tolerance with which a replay compares the outputs."""

    def __post_init__(self) -> None:
        if not (is_tolerance(self.atol) and is_tolerance(self.rtol)):
            raise UsageError("A tolerance is negative or not finite.", "Give a number such as 1e-5.")
        if self.kind not in (None, *KINDS):
            raise UsageError(f"There is no format {self.kind}.", f"Use one of {', '.join(KINDS)}.")
        if self.name is not None and not re.fullmatch(r"\w[\w.+-]{0,99}", self.name):
            raise UsageError(f"{self.name!r} cannot name a file.", "Use up to 100 letters, digits and _.+-")
        if self.signature and self.function:
            raise UsageError("A model is called through --signature or --function, not both.")

    @property
    def is_script(self) -> bool:
        """Whether the source is a .py file."""
        return os.fspath(self.source).endswith(".py")

    @property
    def label(self) -> str:
        """`name`, or else a name made from the source's.

        In an output folder, the file's name begins with it.
        """
        stem = re.sub(r"(\.tar)?\.[^.]*$", "", Path(os.path.abspath(self.source)).name)
        return self.name or re.sub(r"[^\w.+-]", "-", stem).lstrip(".-")[:100] or "model"


class Prepared(NamedTuple):
    task: dict[str, Any]
    framework: Framework
    saved_by: dict[str, str]
    """The versions that wrote a model which is already saved."""


def prepare(recording: Recording, folder: Path, mounted_at: str) -> Prepared:
    """Fill `folder` for the probe."""
    how = {key: getattr(recording, key) for key in CALL_KEYS if getattr(recording, key)}
    task = {
        "kind": recording.kind,
        "call": how,
        "imports": list(recording.imports),
        "inputs": None if recording.inputs is None else tree_to_json(recording.inputs),
        "max_bytes": MAX_MODEL_BYTES,
    }
    if recording.is_script:
        if not Path(recording.source).is_file():
            raise UsageError(f"There is no script {recording.source}.", "Check the path.")
        if recording.model or recording.signature or recording.function:
            raise UsageError("--model, --signature and --function are for a saved model, not a script.")
        copy_for_container(Path(recording.source), folder / "script.py")
        savers = [reference(each) for each in sorted(FRAMEWORKS, key=lambda each: each.marker is None)]
        script = {"script": f"{mounted_at}/script.py", "builder": recording.builder, "savers": savers}
        return Prepared(with_frameworks([NUMPY], task | script), NUMPY, {})
    archive = ModelArchive(recording.source)
    model = _choose(archive, recording)
    if unused := set(how) - _CALL_KEYS_OF.get(model.kind, set()):
        raise UsageError(f"--{min(unused).replace('_', '-')} does not apply to a {model.kind} model.")
    _copy_model(archive, model, folder)
    libraries = [name for each in FRAMEWORKS for name in (each.name, *each.companions)]
    saved_by = {name: model.versions[name] for name in libraries if model.versions.get(name)}
    task |= {"kind": model.kind, "folder": f"{mounted_at}/model", "model_path": model.path}
    return Prepared(with_frameworks(loaders_for(model), task), loaders_for(model)[0], saved_by)


def _choose(archive: ModelArchive, recording: Recording) -> Model:
    if archive.errors:
        raise TraingateError(archive.errors[0].problem, archive.errors[0].remedy)
    whole = leading_models(archive)
    try:
        unasked = len(whole) == 1 and not recording.model and not recording.kind
        model = whole[0] if unasked else archive.model(recording.model, kind=recording.kind)
    except TraingateError as error:
        raise UsageError(error.problem, f"Choose one with --model or --format. {error.remedy}") from error
    if not loaders_for(model):
        raise UsageError(
            f"{model.path} cannot be loaded without the program that made it.",
            "Record from a script that builds the model, or save the whole model.",
        )
    return model


def _copy_model(archive: ModelArchive, model: Model, folder: Path) -> None:
    """The golden takes the model's files, and nothing else that the job left."""
    size = sum(member.size for member in archive.members if member.name in model.files)
    if size > MAX_MODEL_BYTES:
        raise UsageError(
            f"{model.path} takes {human_size(size)}; a golden holds up to {human_size(MAX_MODEL_BYTES)}.",
            "Record a narrower model with the same layers.",
        )
    unpacked = archive.extract(folder / "unpacked", nested=True)
    names = set(model.files)
    if model.kind == "savedmodel":
        names |= {name for name in archive.names if Path(model.path, "assets") in Path(name).parents}
    for name in sorted(names):
        for parent in reversed(Path("model", name).parents):
            (folder / parent).mkdir(exist_ok=True)
            (folder / parent).chmod(0o755)
        copy_for_container(unpacked / name, folder / "model" / name)
