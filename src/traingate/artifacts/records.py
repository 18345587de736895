"""Plain facts about an artifact."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

from traingate.artifacts.findings import Finding
from traingate.artifacts.imports import odd_imports


@dataclass(frozen=True)
class File:
    size: int
    sha256: str
    content: str
    """What `sniff` took it for."""
    path: Path | None
    """Where its bytes are on this machine, if they were kept."""
    all_zero: bool = False


@dataclass(frozen=True)
class Weight:
    """The facts about one stored tensor.

    `Model.weights` holds them, and `ModelArchive.weights` gives the values.
    """

    name: str
    """The tensor's name within its model."""
    shape: tuple[int, ...]
    """The length of each dimension; empty for a scalar."""
    dtype: str
    """The type of its elements, such as `float32`."""
    optimizer: bool = False
    """Whether it is the optimizer's state or other bookkeeping of training, and not a parameter."""
    constant: float | None = field(default=None, compare=False)
    """The one finite value that every element has.

    None if the elements differ, were not read or do not exist.
    """
    tied_to: str | None = None
    """The weight whose stored values this one shares, and under whose name they are counted."""

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)


@dataclass(frozen=True)
class TensorSpec:
    """The type and shape of a tensor, as a `Signature` or `LoadedModel.tensors` gives them."""

    dtype: str
    """The type of its elements, such as `float32`."""
    shape: tuple[int | None, ...] | None
    """The length of each dimension, with None for one that is left open.

    It is None itself if the rank is unknown.
    """

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if size is None else str(size) for size in self.shape]
        return f"{self.dtype}[{', '.join(sizes)}]"


@dataclass(frozen=True)
class Signature:
    """One way to call a model. `Model.signatures` holds them."""

    inputs: Mapping[str, TensorSpec]
    """The tensors that the call takes, by name."""
    outputs: Mapping[str, TensorSpec]
    """The tensors that the call returns, by name."""


@dataclass(frozen=True, repr=False)
class Model:
    """One model in an artifact, as read without its framework. `ModelArchive.model` returns one."""

    path: str
    """Its place in the artifact: a file, a checkpoint's prefix, or the folder of a SavedModel or Hugging Face
    model ("." for the root).
    """
    kind: str
    """The format, such as `savedmodel`, `keras`, `torch` or `onnx`."""
    files: tuple[str, ...] = ()
    """The paths of the files that make up the model."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """The versions of what wrote the model, as far as it says, under keys such as `keras`, `scikit-learn` or
    `onnx-opset`.
    """
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    """The ways to call the model, by name. It is empty if the format records none."""
    weights: tuple[Weight, ...] = ()
    """The tensors that the model stores, including the optimizer's."""
    has_architecture: bool = True
    """False for weights that need the program that built the model."""
    inside: str | None = None
    """The archive within the artifact that holds it, if any. `path` then begins with that archive's name."""
    imports: tuple[str, ...] = ()
    """The dotted names that its pickles import, sorted."""

    @property
    def parameters(self) -> int:
        """The number of values in the weights, without the optimizer's, and with tied weights counted once."""
        return sum(weight.size for weight in self.weights if not (weight.optimizer or weight.tied_to))

    @property
    def odd_imports(self) -> list[str]:
        """Those of `imports` that can run commands or code that the file carries, or open files or sockets."""
        return odd_imports(self.imports)

    def to_dict(self) -> dict[str, Any]:
        """Return the model's facts as data that is ready for JSON."""
        return {"path": self.path, "kind": self.kind, "parameters": self.parameters, **asdict(self)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Rebuild a model's facts from what `to_dict` returned."""

        def specs(named: Mapping[str, Any]) -> dict[str, TensorSpec]:
            return {
                name: TensorSpec(spec["dtype"], None if spec["shape"] is None else tuple(spec["shape"]))
                for name, spec in named.items()
            }

        return cls(
            data["path"],
            data["kind"],
            tuple(data["files"]),
            data["versions"],
            {
                name: Signature(specs(s["inputs"]), specs(s["outputs"]))
                for name, s in data["signatures"].items()
            },
            tuple(Weight(**{**weight, "shape": tuple(weight["shape"])}) for weight in data["weights"]),
            data["has_architecture"],
            data.get("inside"),
            tuple(data.get("imports", ())),
        )

    def __repr__(self) -> str:
        return f"<Model {self.path} {self.kind}, {self.parameters:,} parameters>"


@dataclass(frozen=True)
class Task:
    """A request to read one model."""

    path: str
    kind: str
    files: dict[str, str]
    """Each member's place on this machine; empty for one whose bytes are not needed."""
    save_to: str | None = None
    """A folder that receives each numeric weight as NUMBER.npy, numbered as in `Model.weights`."""


class Role(StrEnum):
    """Pickles and arrays hold all sorts of things, so a file in a model's format need not be a model."""

    MODEL = "model"
    UNFITTED = "unfitted"
    PREPROCESSOR = "preprocessor"
    """A fitted scaler or encoder, which is the model only if there is no other."""
    LOOSE = "loose"
    """Arrays or objects that nothing marks as either a model or data."""
    EMPTY = "empty"
    TRAINING_STATE = "training-state"
    DATA = "data"
    """Labels, predictions, a history or another record of the run."""
    PLAIN = "plain"
    """Settings, or Python's own values with no arrays."""


class Answer(NamedTuple):
    model: Model | None
    """None if the file turned out to be in another format."""
    findings: list[Finding]
    role: Role = Role.MODEL
