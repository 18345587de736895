"""Train one Keras model on MNIST across hosts, with MultiWorkerMirroredStrategy.

The loop is written out because Keras 3's `fit` does not work under this strategy.
"""

from __future__ import annotations

import argparse
import gc
import json
import os
from pathlib import Path

import numpy as np

# Collecting garbage would take a fifth of this import's time, and slow the exit.
gc.disable()
import tensorflow as tf  # noqa: E402

gc.freeze()
gc.enable()

DATA = Path(os.environ.get("SM_CHANNEL_TRAINING", "/opt/ml/input/data/training"))
MODEL = Path(os.environ.get("SM_MODEL_DIR", "/opt/ml/model"))
OUTPUT = Path(os.environ.get("SM_OUTPUT_DATA_DIR", "/opt/ml/output/data"))
TF_CONFIG = json.loads(os.environ.get("TF_CONFIG", "{}"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--batch-size", type=int, default=500)
    parser.add_argument("--learning-rate", type=float, default=0.015)
    parser.add_argument("--seed", type=int, default=0)
    # --model_dir is ignored: by default it is an S3 address, which does not end up in model.tar.gz.
    return parser.parse_known_args()[0]


def load_digits(part: str) -> tuple[np.ndarray, np.ndarray]:
    files = [np.load(path) for path in sorted(DATA.glob(f"{part}*.npz"))]
    if not files:
        raise FileNotFoundError(f"There is no {part}*.npz in {DATA}.")
    images, labels = (np.concatenate([file[key] for file in files]) for key in "xy")
    return images.astype("float32") / 255, labels.astype("int32")


def build_model() -> tf.keras.Model:
    return tf.keras.Sequential(
        [
            tf.keras.Input((28, 28), name="x"),
            tf.keras.layers.Flatten(),
            tf.keras.layers.Dense(128, activation="relu"),
            tf.keras.layers.Dense(10, activation="softmax"),
        ]
    )


def main() -> None:
    arguments = parse_arguments()
    if "worker" not in TF_CONFIG.get("cluster", {}):
        raise SystemExit(
            "TF_CONFIG lists no workers. Enable the multi_worker_mirrored_strategy distribution."
        )
    hosts = [address.split(":")[0] for address in TF_CONFIG["cluster"]["worker"]]
    rank = TF_CONFIG["task"]["index"]
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    tf.keras.utils.set_random_seed(arguments.seed)
    with strategy.scope():
        model = build_model()
        optimizer = tf.keras.optimizers.Adam(arguments.learning_rate)
        optimizer.build(model.trainable_variables)

    def step_on_replica(images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.sparse_categorical_crossentropy(labels, model(images, training=True))
            loss = tf.nn.compute_average_loss(losses)
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return tf.one_hot(rank, len(hosts))

    @tf.function(autograph=False)  # Nothing here branches on a tensor.
    def step(batch: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        """Return who took part. That sum crosses the network as the gradients do."""
        return strategy.reduce("SUM", strategy.run(step_on_replica, batch), axis=None)

    images, labels = load_digits("train")

    def own_batches(context: tf.distribute.InputContext) -> tf.data.Dataset:
        digits = tf.data.Dataset.from_tensor_slices((images, labels)).shard(len(hosts), rank)
        size = max(arguments.batch_size // context.num_replicas_in_sync, 1)
        return digits.shuffle(len(labels), seed=arguments.seed).repeat().batch(size, drop_remainder=True)

    batches = iter(strategy.distribute_datasets_from_function(own_batches))
    steps = np.zeros(len(hosts), int)
    for _ in range(arguments.epochs * len(labels) // arguments.batch_size):
        steps += step(next(batches)).numpy() > 0
    weights = model.get_weights()
    print(f"weights_sum={sum(float(np.abs(array).sum()) for array in weights):.4f};")

    if rank == 0:
        # Saving the distributed model would need every host to take part; a plain copy does not.
        plain = build_model()
        plain.set_weights(weights)
        plain.export(str(MODEL / "1"))
        images, labels = load_digits("test")
        scores = plain(images).numpy()
        loss = np.mean(tf.keras.losses.sparse_categorical_crossentropy(labels, scores))
        OUTPUT.mkdir(parents=True, exist_ok=True)
        (OUTPUT / "steps.json").write_text(json.dumps(dict(zip(hosts, map(int, steps)))))
        print(f"test_loss={loss:.4f}; test_accuracy={np.mean(scores.argmax(axis=1) == labels):.4f};")


if __name__ == "__main__":
    main()
