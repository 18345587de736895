"""Runs inside an image, and prints what happened to models that went through bytes, as JSON."""

import copy
import gzip
import importlib
import json
import os
import pickle
import sys
import tempfile
import warnings

import numpy as np

from traingate.serialization import bytecode
from traingate.serialization.directory import deserialize_directory

keras = importlib.import_module(sys.argv[1])
X = np.linspace(-1, 1, 32, dtype="float32").reshape(8, 4)
Y = X[:, :2] * 2


@keras.saving.register_keras_serializable("scenarios")
class Subclassed(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.hidden, self.out = keras.layers.Dense(3), keras.layers.Dense(2)

    def call(self, x):
        return self.out(self.hidden(x))


class Unregistered(Subclassed):
    pass


def sequential(*middle):
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(3), *middle, keras.layers.Dense(2)])


def functional():
    x = keras.Input((4,))
    hidden = keras.layers.BatchNormalization()(keras.layers.Dense(4)(x))
    return keras.Model(x, keras.layers.Dense(2)(keras.layers.Add()([x, hidden])))


def trained(model, steps=2):
    model.compile(keras.optimizers.Adam(0.03), "huber", metrics=["mae"], run_eagerly=True)
    model(X)
    for _ in range(steps):
        model.train_on_batch(X, Y)
    return model


def through_bytes(model):
    return bytecode.deserialize_model_from_bytecode(*bytecode.serialize_model_as_bytecode(model))


def same_weights(one, other):
    return [w.tobytes() for w in one.get_weights()] == [w.tobytes() for w in other.get_weights()]


def resumes(model, route=through_bytes):
    twin = route(model)
    twin.run_eagerly = True  # Keras 2 does not save this setting.
    for each in (model, twin):
        each.train_on_batch(X, Y)
    return type(twin) is type(model) and twin.loss == "huber" and same_weights(model, twin)


def uncompiled():
    model = sequential()
    twin = through_bytes(model)
    return same_weights(model, twin) and getattr(twin, "optimizer", None) is None


def registered(route):
    bytecode.register_pickling()
    try:
        model = trained(Subclassed())
        return b"traingate.serialization.bytecode" in pickle.dumps(model) and resumes(model, route)
    finally:
        bytecode.unregister_pickling()
        assert b"traingate" not in pickle.dumps(sequential())


def frozen_after_training():
    model = trained(sequential())
    model.layers[0].trainable = False
    return same_weights(model, through_bytes(model))


def ram_payload(folder):
    with gzip.open(os.path.join(folder, "model.tar.gz")) as stream:
        model = bytecode.deserialize_model_from_bytecode(np.frombuffer(stream.read(), np.uint8))
    with open(os.path.join(folder, "expected.json")) as stream:
        expected = json.load(stream)
    found = model.predict(np.float32(expected["inputs"]), verbose=0)
    return bool(np.allclose(found, expected["expected_outputs"], atol=expected["atol"]))


def from_keras_2():
    with open("/keras2.tfgolden") as stream, tempfile.TemporaryDirectory() as scratch:
        folder = deserialize_directory(json.load(stream)["model"], scratch)
        return bytecode.deserialize_model_from_bytecode((folder / "model.tar").read_bytes())(X).shape[1] == 2


def observe(scenario):
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tempfile.tempdir = scratch
        try:
            result = scenario()
        except Exception as error:
            result = f"{type(error).__name__}: {error}"
        tempfile.tempdir = None
        # TensorFlow keeps the source of each function that it traced until the process ends.
        left = [name for name in os.listdir(scratch) if not name.startswith(("__autograph", "__pycache__"))]
    lost = [str(w.message) for w in caught if w.category is bytecode.OptimizerStateWarning]
    return {"result": result, "warnings": lost, "left": left}


SCENARIOS = {
    "sequential": lambda: resumes(trained(sequential())),
    "functional": lambda: resumes(trained(functional())),
    "subclassed": lambda: resumes(trained(Subclassed())),
    "never-trained": lambda: resumes(trained(sequential(), steps=0)),
    "lambda": lambda: resumes(trained(sequential(keras.layers.Lambda(lambda x: x * 2)))),
    "dropout": lambda: resumes(trained(sequential(keras.layers.Dropout(0.5)))),
    "uncompiled": uncompiled,
    "unbuilt": lambda: len(through_bytes(keras.Sequential([keras.layers.Dense(2)])).layers) == 1,
    "pickle": lambda: registered(lambda model: pickle.loads(pickle.dumps(model))),
    "deepcopy": lambda: registered(copy.deepcopy),
    "from-keras-2": from_keras_2,
    "frozen": frozen_after_training,
    "unregistered": lambda: resumes(trained(Unregistered())),
}
if len(sys.argv) > 2:
    SCENARIOS["ram"] = lambda: ram_payload(sys.argv[2])
print(json.dumps({name: observe(scenario) for name, scenario in SCENARIOS.items()}))
