"""What came of loading one model in an image."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from traingate.artifacts import Model, ModelArchive, TensorSpec, names
from traingate.errors import TraingateError, UsageError
from traingate.frameworks import loaders_of
from traingate.frameworks.tensorflow import TENSORFLOW
from traingate.probes.diagnosis import explain, missing_code
from traingate.text import some

_NEVER_THE_INPUT = re.compile(
    "XlaCallModule|not registered|No OpKernel|pyfunc_|FailedPrecondition|NotFittedError"
)


class ModelLoadError(TraingateError, AssertionError):
    """The model does not load or predict in the image. A test fails on it."""


@dataclass(frozen=True, repr=False, eq=False)
class LoadedModel:
    """What came of loading one model in an image. `load_model` and `load_models` make them."""

    location: str
    """The path or URI of the artifact that holds the model."""
    path: str
    """The model's path in the artifact."""
    kind: str
    """The model's format, as in `Model.kind`."""
    problem: str = ""
    """Why the model did not load or predict. It is empty if nothing went wrong."""
    remedy: str = ""
    """What to do about the problem."""
    error: str = ""
    """The error in the framework's own words, which `problem` explains."""
    loader: str = ""
    """The name of the framework's call that loaded the model."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """The versions of the frameworks that loaded it, such as tensorflow, keras, torch and scikit-learn."""
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """The predictions, as arrays by output name; empty if the model was loaded but not called."""
    labels: Any = None
    """The labels that were passed with the inputs, as an array, or None."""
    _other_outputs: Mapping[str, Any] = field(default_factory=dict)
    """What a SavedModel's other signatures gave on made-up input, or a classifier's scores."""
    tensors: Mapping[str, TensorSpec] | None = None
    """What a state dict, or another file with nothing to call, holds. None for a whole model."""
    _refusal: str = ""
    """What the library's usual call said, if the file loaded only with other arguments."""
    _repeats: bool = True
    _missing_code: str = ""
    """The module or class for want of which it did not load."""
    _examined: Mapping[str, Any] | None = None
    """The answer of the examiner that `load_each` was given for its kind."""

    @property
    def ok(self) -> bool:
        """Whether `problem` is empty."""
        return not self.problem

    @property
    def non_finite(self) -> str:
        """A sentence on the predictions that are NaN or infinite. Empty if there are none."""
        outputs = {**self.outputs, **self._other_outputs}
        spoilt = {name: values for name, values in _floats(outputs).items() if not np.isfinite(values).all()}
        if not spoilt:
            return ""
        count = sum(int((~np.isfinite(values)).sum()) for values in spoilt.values())
        total = sum(values.size for values in spoilt.values())
        tests = {"NaN": np.isnan, "infinity": np.isinf}
        what = " and ".join(
            word for word, test in tests.items() if any(test(v).any() for v in spoilt.values())
        )
        share = "all of its values" if count == total else f"{count:,} of its {total:,} values"
        where = f" for {some(list(spoilt))}" if len(outputs) > 1 else ""
        return f"{self.path} predicts {what} in {share}{where}."

    @property
    def predictions(self) -> Any:
        """The array of the model's only output.

        Reading it raises if the model failed, or has no output or several.
        """
        if not self.ok:
            raise ModelLoadError(self.problem, self.remedy)
        if self.tensors is not None:
            raise ModelLoadError(
                f"{self.path} holds tensors but no architecture, so only its own program can predict with it.",
                "Save the whole model, as TorchScript or ONNX, or call your own code with `run_in_image`.",
            )
        if len(self.outputs) != 1:
            raise UsageError(
                f"{self.path} gave {len(self.outputs)} outputs ({', '.join(self.outputs)}), not one.",
                "Pass inputs, and pick from `.outputs` by name.",
            )
        return next(iter(self.outputs.values()))

    @property
    def accuracy(self) -> float:
        """The share of rows whose class is the label's. Labels are class numbers or one-hot rows."""
        scores = self.predictions
        if self.labels is None:
            raise UsageError("Accuracy needs labels.", "Pass labels= with the inputs.")
        predicted, expected = _classes(scores), _classes(self.labels, labels=True)
        if predicted.shape != expected.shape or not expected.size:
            raise UsageError(
                f"{self.path} predicted the shape {scores.shape} for labels of shape {self.labels.shape}.",
                "Pass one label for each row of the inputs.",
            )
        return float(np.mean(predicted == expected))

    @property
    def _state(self) -> str:
        if self.outputs:
            return "predicts"
        return f"loads as {len(self.tensors):,} tensors" if self.tensors else "loads"

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in self.outputs.items())
        state = self.problem or self.non_finite or shapes or self._state.replace("loads", "loaded")
        return f"<LoadedModel {self.path} ({self.kind}): {state}>"


def read_answer(
    image: str, archive: ModelArchive, model: Model, answer: dict[str, Any], *, given_inputs: bool
) -> LoadedModel:
    error, step, versions = answer.get("error", ""), answer["step"], answer.get("versions", {})
    result = LoadedModel(
        archive.location,
        model.path,
        model.kind,
        error=error,
        loader=answer.get("loader", ""),
        versions=versions,
        outputs=_arrays(answer.get("outputs", {})),
        _other_outputs=_arrays(answer.get("other_outputs", {})),
        tensors=_specs(answer["tensors"]) if "tensors" in answer else None,
        _refusal=answer.get("refusal", ""),
        _repeats=answer.get("repeats", False),
        _examined=answer.get("examined"),
    )
    title = names.title(model.path)
    if step == "afterwards":  # Nobody asked for the other signatures, so not even a crash there counts.
        return _with_numbers(result, image) if given_inputs else result
    if answer.get("misuse") and step != "sample":
        cause, remedy = error.partition(": ")[2] + ".", "`traingate inspect` shows the model's signatures."
        return replace(result, problem=f"{title} cannot be called that way: {cause}", remedy=remedy)
    if answer.get("crashed"):
        framework = loaders_of(model.kind, model.files)[0].title
        problem = f"{title} crashed {framework}. {error}"
        return replace(
            result, problem=problem, remedy=f"Save the model again, or try another {framework} release."
        )
    if error and not (answer.get("guessed") and not _NEVER_THE_INPUT.search(error)):
        cause, remedy = explain(error, model.kind, model.versions, versions)
        failure = "does not load" if step in ("import", "load") else "loads but does not predict"
        lacks = missing_code(error) if step == "load" and model.kind not in TENSORFLOW.kinds else ""
        return replace(
            result, problem=f"{title} {failure} in {image}: {cause}", remedy=remedy, _missing_code=lacks
        )
    return result


def _with_numbers(result: LoadedModel, image: str) -> LoadedModel:
    """Some infinities can be meant, as in masked logits."""
    if any(
        np.isnan(values).any() or (values.size and np.isinf(values).all())
        for values in _floats(result.outputs).values()
    ):
        problem = f"{result.non_finite.removesuffix('.')}, in {image}."
        return replace(result, problem=problem, remedy="Check the inputs for NaN, and their scale.")
    return result


def _specs(stored: Mapping[str, Any]) -> dict[str, TensorSpec]:
    return {name: TensorSpec(dtype, tuple(shape)) for name, (dtype, shape) in stored.items()}


def _arrays(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(it["values"], it["dtype"]).reshape(it["shape"]) for name, it in stored.items()}


def _floats(outputs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values for name, values in outputs.items() if values.dtype.kind in "fc"}


def _classes(values: Any, *, labels: bool = False) -> Any:
    if values.ndim > 1 and values.shape[-1] > 1 and (not labels or _is_one_hot(values)):
        return values.argmax(-1)
    column = values[..., 0] if values.ndim > 1 and values.shape[-1] == 1 else values
    if labels or column.dtype.kind != "f" or np.all(column == np.round(column)):
        return column
    # One score a row is a probability or, if it strays outside 0 to 1, a logit.
    return column > (0.5 if np.all((column >= 0) & (column <= 1)) else 0)


def _is_one_hot(labels: Any) -> bool:
    return labels.dtype.kind in "biuf" and bool(np.allclose(labels.sum(-1), 1))
