"""The models of the bundled goldens. Each function is one for `traingate golden record --builder`."""

import numpy as np
import tensorflow as tf
from tensorflow import keras


def values(*shape):
    return np.random.RandomState(0).uniform(-1, 1, shape).astype("float32")


def trained(inputs, *layers):
    """One step gives the optimizer state, and the biases values other than zero."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(inputs.shape[1:]), *(make() for make in layers)])
    model.compile("adam", keras.losses.MeanSquaredError(), run_eagerly=True)
    model.train_on_batch(inputs, np.ones(model(inputs).shape, "float32"))
    return model, inputs


def dense():
    return trained(values(3, 4), lambda: keras.layers.Dense(3, "tanh"), lambda: keras.layers.Dense(2))


def lstm():
    return trained(values(2, 5, 3), lambda: keras.layers.LSTM(2))


def depthwise():
    return trained(values(1, 4, 4, 2), lambda: keras.layers.DepthwiseConv2D(3))


def nested():
    """A functional model with dictionaries of inputs and outputs."""
    keras.utils.set_random_seed(0)
    inputs = {"image": keras.Input((4, 4, 1), name="image"), "tags": keras.Input((3,), name="tags")}
    seen = keras.layers.Flatten()(keras.layers.Conv2D(2, 3, activation="relu")(inputs["image"]))
    joined = keras.layers.Concatenate()([seen, inputs["tags"]])
    outputs = {"scores": keras.layers.Dense(3, "softmax")(joined), "size": keras.layers.Dense(1)(joined)}
    return keras.Model(inputs, outputs), {"image": values(2, 4, 4, 1), "tags": values(2, 3)}


def graph():
    with tf.Graph().as_default():
        x = tf.compat.v1.placeholder(tf.float32, (None, 4), name="x")
        tf.tanh(x @ tf.Variable(values(4, 2), name="weights"), name="y")
        session = tf.compat.v1.Session()
        session.run(tf.compat.v1.global_variables_initializer())
    return session, values(3, 4)


def jax_call_tf():
    """cos(sin(x)): JAX takes the cosine of a sine that it gets from TensorFlow."""
    import jax.numpy as jnp
    from jax.experimental import jax2tf

    def sine(x):
        return tf.math.sin(x)

    def cosine_of_sine(x):
        return jnp.cos(jax2tf.call_tf(sine, call_tf_graph=True)(x))

    converted = jax2tf.convert(cosine_of_sine, with_gradient=False)
    return tf.function(converted, autograph=False, jit_compile=True), np.float32([0.5, 0.7])
