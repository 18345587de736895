"""Payloads that older Keras 2 releases pickled: a SavedModel, written under ram://."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from traingate.serialization.bytecode.libraries import library_for, major
from traingate.serialization.bytecode.state import OptimizerStateWarning

_INFERENCE_ONLY = (
    "This payload is a Keras 2 SavedModel, which Keras 3 loads for inference only: it has no layers to "
    "train and no optimizer state. Install tf-keras to get a model that trains."
)


def load_saved_model(folder: Path, custom_objects: Mapping[str, Any] | None) -> Any:
    keras = library_for("2")
    if major(keras.__version__) != "2":
        model = _inference_model(keras, folder)
        warnings.warn(_INFERENCE_ONLY, OptimizerStateWarning, stacklevel=3)
        return model
    model = keras.models.load_model(str(folder), custom_objects=custom_objects)
    if model.optimizer is not None:
        warnings.warn(
            "This payload is an older SavedModel, from which Keras does not bring back all optimizer "
            "state: the weights are intact, but training will not go on exactly as it would have.",
            OptimizerStateWarning,
            stacklevel=3,
        )
    return model


def _inference_model(keras: Any, folder: Path) -> Any:
    class InferenceOnlyModel(keras.Model):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            # Unlike the serving signature, __call__ takes and gives what the original model did.
            self.saved = keras.layers.TFSMLayer(str(folder), call_endpoint="__call__", trainable=False)
            self.built = True

        def call(self, inputs: Any) -> Any:
            # predict turns the list of a model with several inputs into a tuple.
            return self.saved(list(inputs) if isinstance(inputs, tuple) else inputs)

        def refuse(self, *args: Any, **kwargs: Any) -> Any:
            raise ValueError(_INFERENCE_ONLY)

        # A config would name the folder, which is gone by then.
        fit = train_on_batch = get_config = refuse

    return InferenceOnlyModel()
