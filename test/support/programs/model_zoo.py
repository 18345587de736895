"""A probe that saves small real models, with what TensorFlow itself reads and predicts from each."""

import os

import numpy as np


def keras_models(keras):
    layers = keras.layers
    yield (
        "dense",
        keras.Sequential([keras.Input((4,)), layers.Dense(5, "relu"), layers.Dropout(0.1), layers.Dense(3)]),
    )
    yield (
        "conv",
        keras.Sequential(
            [
                keras.Input((8, 8, 1)),
                layers.Conv2D(2, 3),
                layers.BatchNormalization(),
                layers.ReLU(),
                layers.SeparableConv2D(3, 2),
                layers.LeakyReLU(0.2),
                layers.MaxPooling2D(),
                layers.Flatten(),
                layers.Dense(3),
                layers.Softmax(),
            ]
        ),
    )
    yield (
        "recurrent",
        keras.Sequential(
            [
                keras.Input((5, 2)),
                layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
                layers.GRU(3, reset_after=False, return_sequences=True),
                layers.SimpleRNN(3),
            ]
        ),
    )
    yield (
        "text",
        keras.Sequential(
            [
                keras.Input((9,)),
                layers.Embedding(5, 3),
                layers.Conv1D(2, 3),
                layers.MaxPooling1D(),
                layers.GlobalAveragePooling1D(),
                layers.Dense(3),
            ]
        ),
    )
    start = keras.Input((4,), name="start")
    inner = keras.Sequential([keras.Input((4,)), layers.Dense(4, "tanh"), layers.Dense(4)], name="inner")
    left = layers.Dense(4, name="big_head")(start)
    joined = layers.Concatenate()([layers.Add()([left, inner(start)]), left])
    yield "branches", keras.Model(start, layers.Dense(3, name="head")(joined))


def save_keras(keras, tf, folder):
    random = np.random.default_rng(0)
    for name, model in keras_models(keras):
        model.set_weights(
            [
                random.uniform(0.1, 0.6, w.shape) * random.choice([-1, 1], w.shape) ** (w.ndim > 1)
                for w in model.get_weights()
            ]
        )
        inputs = random.normal(size=(3, *model.input_shape[1:])).astype("float32")
        inputs = np.abs(inputs).round() if name == "text" else inputs
        if name == "dense":
            model.compile("adam", "mse")
            model.train_on_batch(inputs, np.ones((3, 3)))
            model.save(f"{folder}/{name}.keras")
            model.save_weights(f"{folder}/{name}.weights.h5")
            tf.train.Checkpoint(model=model, optimizer=model.optimizer).save(f"{folder}/objects/ckpt")
            if keras.__version__.startswith("2."):
                model.save(f"{folder}/served/1")
            else:
                model.export(f"{folder}/served/1", verbose=False)
        model.save(f"{folder}/{name}.h5")
        yield (
            name,
            {
                "inputs": inputs,
                "outputs": model(inputs).numpy(),
                "parameters": model.count_params(),
                "weights": model.get_weights(),
            },
        )


def save_graph(tf, folder):
    """A TensorFlow 1 checkpoint with a partitioned variable, optimizer slots and unusual types."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, (None, 200), name="x")
        table = v1.get_variable("table", (200, 3), partitioner=v1.fixed_size_partitioner(3))
        y = tf.identity(x @ tf.convert_to_tensor(table), name="y")
        step = v1.train.AdamOptimizer().minimize(tf.reduce_sum(y), v1.train.get_or_create_global_step())
        for dtype in ("float16", "bfloat16", "float64", "int8", "bool", "complex64"):
            v1.Variable(tf.cast([1, 0, 3], dtype), name=dtype, trainable=False)
        v1.Variable(["", "caf\u00e9", "x" * 300], name="words", trainable=False)
        session.run(v1.global_variables_initializer())
        inputs = np.eye(3, 200, dtype="float32")
        saver = v1.train.Saver()
        saver.save(session, f"{folder}/graph/model.ckpt", 9)
        session.run(step, {x: inputs})
        saver.save(session, f"{folder}/graph/model.ckpt", 10)
        return {"inputs": inputs, "outputs": session.run(y, {x: inputs})}


def read_checkpoint(tf, prefix):
    reader = tf.train.load_checkpoint(prefix)
    types = reader.get_variable_to_dtype_map()
    numeric = {name: np.asarray(reader.get_tensor(name)) for name in types if types[name] != tf.string}
    return {
        name: (np.abs(value) if value.dtype.kind == "c" else value).astype("float64")
        for name, value in numeric.items()
    }


def run(request):
    import keras
    import tensorflow as tf

    folder = request["folder"]
    os.umask(0)
    answer = dict(save_keras(keras, tf, folder))
    answer["graph"] = save_graph(tf, folder)
    prefixes = ["graph/model.ckpt-10", "objects/ckpt-1", "served/1/variables/variables"]
    answer["tensors"] = {prefix: read_checkpoint(tf, f"{folder}/{prefix}") for prefix in prefixes}
    return answer
