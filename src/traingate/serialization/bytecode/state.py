"""Keras drops some state without a word. Note it when saving, so that loading can restore or report it."""

from __future__ import annotations

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

OWN_CLASSES = (
    "Register each class of your own with keras.saving.register_keras_serializable, and let it rebuild "
    "its layers from its config."
)


class OptimizerStateWarning(UserWarning):
    """The model came back without its optimizer's state, so training will not go on as it would have."""


def note_state(model: Any) -> dict[str, Any]:
    return {
        "weights": _digests(_weights(model)),
        "optimizer": _digests(_optimizer_variables(model)),
        "seeds": [np.asarray(seed.numpy()).tolist() for seed in _seed_variables(model)],
    }


def restore_state(model: Any, noted: Mapping[str, Any], advice: str) -> None:
    if lost := Counter(noted["weights"]) - Counter(_digests(_weights(model))):
        raise ValueError(
            f"Keras did not restore {sum(lost.values())} of the model's weights. {advice or OWN_CLASSES}"
        )
    if lost := Counter(noted["optimizer"]) - Counter(_digests(_optimizer_variables(model))):
        warnings.warn(
            f"The optimizer state was lost: Keras did not restore {sum(lost.values())} of its "
            f"{len(noted['optimizer'])} variables. The model predicts as before. "
            + (advice or "Compile it again after freezing layers, and use no keras.optimizers.legacy class."),
            OptimizerStateWarning,
            stacklevel=4,
        )
    seeds = _seed_variables(model)
    if len(seeds) == len(noted["seeds"]):
        for variable, value in zip(seeds, noted["seeds"]):
            variable.assign(np.array(value, dtype=variable.dtype))


def _weights(model: Any) -> list[Any]:
    """Keras 2 raises if a model that is not built is asked for its weights."""
    return list(model.weights) if model.built else []


def _seed_variables(model: Any) -> list[Any]:
    """Keras 3 keeps the random state of Dropout and its kin in variables that it does not save."""
    variables = model.variables if model.built else []
    return [variable for variable in variables if variable.name == "seed_generator_state"]


def _optimizer_variables(model: Any) -> list[Any]:
    """Look at every attribute, since a model with its own training step may have several optimizers."""
    optimizers = {id(value): value for value in vars(model).values() if hasattr(value, "apply_gradients")}
    variables = []
    for optimizer in optimizers.values():
        variables += optimizer.variables() if callable(optimizer.variables) else optimizer.variables
    return variables


def _digests(variables: Iterable[Any]) -> list[str]:
    """Leave out zeros, which a fresh optimizer has too, and a layer's non-numeric state."""
    arrays = (np.asarray(variable.numpy()) for variable in variables if hasattr(variable, "numpy"))
    contents = (array.tobytes() for array in arrays if not array.dtype.hasobject)
    return [hashlib.sha256(content).hexdigest()[:16] for content in contents if content.strip(b"\0")]
