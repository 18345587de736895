"""Train MNIST through the SageMaker SDK, and prove that what was saved is a trained model.

These tests use nothing but the plugin's fixtures: pass --traingate-image to run them on any image.
"""

import json
import re
import tarfile

import numpy as np
import pytest
from sagemaker.tensorflow import TensorFlow

CHECKPOINT_FILES = ["graph.pbtxt", "model.ckpt-0.index", "model.ckpt-0.meta"]
MIN_ACCURACY = 0.9


@pytest.fixture
def train(sagemaker_local_session, image_uri, framework_version, mnist_dir, tmp_path):
    def fit(script, data, hosts, **options):
        estimator = TensorFlow(
            entry_point=str(mnist_dir / script),
            role="SageMakerRole",
            instance_type="local",
            instance_count=hosts,
            sagemaker_session=sagemaker_local_session,
            image_uri=image_uri,
            model_dir="/opt/ml/model",
            output_path=f"file://{tmp_path}",
            base_job_name="test-tf",
            framework_version=framework_version,
            py_version="py3",
            **options,
        )
        estimator.fit(f"file://{mnist_dir / data}")
        return tmp_path

    return fit


@pytest.fixture
def accuracy_of(load_model, mnist_dir):
    """Load a model inside the image, and score it on digits that it was not trained on."""
    with np.load(mnist_dir / "data" / "test.npz") as held_out:
        images, labels = held_out["x"].astype("float32") / 255, held_out["y"]
    return lambda output, model: load_model(output, model, inputs=images, labels=labels).accuracy


def assert_holds(output, names):
    with tarfile.open(output / "model.tar.gz") as archive:
        for name in names:
            assert archive.getmember(name).size > 0


def steps_by_host(output):
    with tarfile.open(output / "output.tar.gz") as archive:
        return json.load(archive.extractfile("steps.json"))


def last_checkpoint_step(archive):
    return max(int(found[1]) for name in archive.names if (found := re.match(r"model\.ckpt-(\d+)\.", name)))


@pytest.mark.skip_gpu
def test_one_host(train, model_archive, accuracy_of):
    output = train("mnist.py", "data", hosts=1)

    assert_holds(output, ["my_model.h5", "1/saved_model.pb"])
    archive = model_archive(output)
    assert archive.servable
    assert not archive.errors
    assert accuracy_of(output, "my_model.h5") >= MIN_ACCURACY
    assert accuracy_of(output, "1") >= MIN_ACCURACY


def test_two_hosts(train, model_archive, accuracy_of):
    output = train("mnist_custom.py", "data-distributed", hosts=2)

    assert_holds(output, CHECKPOINT_FILES)
    archive = model_archive(output)
    assert not archive.errors
    assert accuracy_of(output, f"model.ckpt-{last_checkpoint_step(archive)}") >= MIN_ACCURACY


def test_parameter_servers(train, model_archive, accuracy_of):
    enabled = {"sagemaker_parameter_server_enabled": True}
    output = train("mnist_custom.py", "data-distributed", hosts=2, hyperparameters=enabled)

    assert_holds(output, CHECKPOINT_FILES)
    archive = model_archive(output)
    assert not archive.errors
    steps = steps_by_host(output)
    assert steps["algo-1"] == steps["algo-2"] > 0
    assert last_checkpoint_step(archive) == steps["algo-1"] + steps["algo-2"]
    assert accuracy_of(output, f"model.ckpt-{last_checkpoint_step(archive)}") >= MIN_ACCURACY


def test_multi_worker_mirrored(train, model_archive, accuracy_of, capsys):
    mirrored = {"multi_worker_mirrored_strategy": {"enabled": True}}
    output = train("mnist_mirrored.py", "data-distributed", hosts=2, distribution=mirrored)

    archive = model_archive(output)
    assert [model.path for model in archive.models] == ["1"]
    assert archive.servable
    steps = steps_by_host(output)
    assert steps["algo-1"] == steps["algo-2"] > 0
    # The hosts read different digits, so only shared gradients leave them with equal weights.
    first, second = re.findall(r"weights_sum=(\S+);", "".join(capsys.readouterr()))
    assert first == second
    assert accuracy_of(output, "1") >= MIN_ACCURACY
