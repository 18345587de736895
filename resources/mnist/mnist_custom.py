"""Train a TensorFlow 1 graph on MNIST, and save checkpoints.

With parameter servers the hosts share one model and split the digits. Without them each trains a copy.
"""

from __future__ import annotations

import argparse
import gc
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

# TensorFlow loads Keras through this module if it can, which takes over a second. A graph has no use for it.
sys.modules["keras.src.optimizers"] = None
# Collecting garbage would take a fifth of this import's time, and slow the exit.
gc.disable()
import tensorflow as tf  # noqa: E402

gc.freeze()
gc.enable()

DATA = Path(os.environ.get("SM_CHANNEL_TRAINING", "/opt/ml/input/data/training"))
MODEL = Path(os.environ.get("SM_MODEL_DIR", "/opt/ml/model"))
OUTPUT = Path(os.environ.get("SM_OUTPUT_DATA_DIR", "/opt/ml/output/data"))
HOSTS = json.loads(os.environ.get("SM_HOSTS", '["algo-1"]'))
HOST = os.environ.get("SM_CURRENT_HOST", HOSTS[0])
POLL_SECONDS = 0.1

v1 = tf.compat.v1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--batch-size", type=int, default=250)
    parser.add_argument("--learning-rate", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=0)
    # --model_dir is ignored: by default it is an S3 address, which does not end up in model.tar.gz.
    return parser.parse_known_args()[0]


def load_digits(part: str) -> tuple[np.ndarray, np.ndarray]:
    files = [np.load(path) for path in sorted(DATA.glob(f"{part}*.npz"))]
    if not files:
        raise FileNotFoundError(f"There is no {part}*.npz in {DATA}.")
    images, labels = (np.concatenate([file[key] for file in files]) for key in "xy")
    return images.astype("float32") / 255, labels.astype("int32")


class Cluster:
    """This host's place among those that share its model."""

    def __init__(self) -> None:
        settings = json.loads(os.environ.get("TF_CONFIG", "{}"))
        roles = settings.get("cluster", {})
        self.hosts, self.is_chief = [HOST], HOSTS[0] == HOST
        self.device = self.placement = self.target = ""
        self.config = None
        if "ps" in roles:
            role, index = settings["task"]["type"], settings["task"]["index"]
            self.hosts = [address.split(":")[0] for address in roles["master"] + roles["worker"]]
            self.is_chief = role == "master"
            self.device = f"/job:{role}/task:{index}"
            self.placement = v1.train.replica_device_setter(len(roles["ps"]), worker_device=self.device)
            # Talking only to the servers lets a host go on when another has finished.
            self.config = v1.ConfigProto(device_filters=["/job:ps", self.device])
            self.server = tf.distribute.Server(roles, job_name=role, task_index=index, config=self.config)
            self.target = self.server.target
        self.rank = self.hosts.index(HOST)


class Network:
    def __init__(self, cluster: Cluster, learning_rate: float) -> None:
        self.images = v1.placeholder(tf.float32, [None, 28, 28], name="x")
        self.labels = v1.placeholder(tf.int32, [None], name="labels")
        hidden = tf.nn.relu(self._dense(tf.reshape(self.images, [-1, 784]), 128, "hidden"))
        logits = self._dense(hidden, 10, "logits")
        guesses = tf.argmax(tf.nn.softmax(logits, name="y"), axis=1, output_type=tf.int32)
        self.accuracy = tf.reduce_mean(tf.cast(tf.equal(guesses, self.labels), tf.float32))
        self.loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(self.labels, logits))

        # These live beside the weights, so only a host that reaches the weights can count a step.
        self.steps, self.finished = (
            v1.get_variable(name, initializer=tf.zeros(len(cluster.hosts)), trainable=False)
            for name in ("steps_by_host", "finished_hosts")
        )
        this_host = tf.one_hot(cluster.rank, len(cluster.hosts))
        self.finish = self.finished.assign_add(this_host, use_locking=True)
        optimizer = v1.train.AdamOptimizer(learning_rate)
        with tf.control_dependencies([optimizer.minimize(self.loss, v1.train.get_or_create_global_step())]):
            self.train = self.steps.assign_add(this_host, use_locking=True)

    @staticmethod
    def _dense(inputs: tf.Tensor, units: int, name: str) -> tf.Tensor:
        kernel = v1.get_variable(f"{name}/kernel", [inputs.shape[1], units])
        return inputs @ kernel + v1.get_variable(f"{name}/bias", initializer=tf.zeros(units))


def open_session(cluster: Cluster):
    if cluster.is_chief:
        # A sharded saver would write on each server's own host. This one gathers the variables here.
        with v1.device(cluster.device):
            saver = v1.train.Saver(sharded=False, save_relative_paths=True)
        return v1.train.MonitoredTrainingSession(
            cluster.target,
            config=cluster.config,
            checkpoint_dir=str(MODEL),
            scaffold=v1.train.Scaffold(saver=saver),
            save_summaries_steps=None,
            save_summaries_secs=None,
            log_step_count_steps=None,
        )
    if not cluster.target:
        return v1.train.MonitoredSession()
    # MonitoredSession would look for the chief only every 30 seconds.
    manager = v1.train.SessionManager(
        ready_op=v1.report_uninitialized_variables(), recovery_wait_secs=POLL_SECONDS
    )
    return manager.wait_for_session(cluster.target, config=cluster.config)


def main() -> None:
    arguments = parse_arguments()
    v1.disable_eager_execution()
    v1.set_random_seed(arguments.seed)
    cluster = Cluster()
    with v1.device(cluster.placement):
        network = Network(cluster, arguments.learning_rate)
    images, labels = (part[cluster.rank :: len(cluster.hosts)] for part in load_digits("train"))
    shuffler = np.random.default_rng(arguments.seed)

    with open_session(cluster) as session:
        # The chief saves step 0 as its session opens, so the others wait until it has gone further.
        while cluster.rank and not any(part[0] for part in session.run([network.steps, network.finished])):
            time.sleep(POLL_SECONDS)
        for _ in range(arguments.epochs):
            order = shuffler.permutation(len(labels))
            for batch in np.array_split(order, max(len(order) // arguments.batch_size, 1)):
                session.run(network.train, {network.images: images[batch], network.labels: labels[batch]})
        session.run(network.finish)
        if not cluster.is_chief:
            return
        # The last checkpoint is written as the session closes, and must hold everyone's steps.
        while not session.run(network.finished).all():
            time.sleep(POLL_SECONDS)
        held_out = dict(zip([network.images, network.labels], load_digits("test")))
        loss, accuracy, steps = session.run([network.loss, network.accuracy, network.steps], held_out)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    (OUTPUT / "steps.json").write_text(json.dumps(dict(zip(cluster.hosts, map(int, steps)))))
    print(f"test_loss={loss:.4f}; test_accuracy={accuracy:.4f};")


if __name__ == "__main__":
    main()
