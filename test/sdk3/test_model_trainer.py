"""SDK v3's ModelTrainer on our runner."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sagemaker.core.training.configs import CheckpointConfig, Compute, InputData, Networking, SourceCode
from sagemaker.core.utils.exceptions import FailedStatusError

from support.jobs import files_in, leftovers, write_files
from traingate import sdk
from traingate.sdk import ModelTrainer


def test_mnist(image_uri, mnist_dir, tmp_path, load_model):
    trainer = ModelTrainer(
        training_image=image_uri,
        source_code=SourceCode(source_dir=str(mnist_dir), entry_script="mnist.py"),
        compute=Compute(instance_type="local_cpu", instance_count=1),
        local_container_root=str(tmp_path),
    )
    trainer.train([InputData(channel_name="training", data_source=str(mnist_dir / "data"))])
    held_out = np.load(mnist_dir / "data/test.npz")
    digits = held_out["x"].astype("float32") / 255
    archive = tmp_path / "compressed_artifacts/model.tar.gz"
    assert load_model(archive, model="my_model.h5", inputs=digits, labels=held_out["y"]).accuracy >= 0.9


def test_the_whole_request_reaches_the_runner(image_uri, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINGATE_SCRATCH", str(tmp_path / "scratch"))
    script = "ls -A >/opt/ml/model/$SM_CURRENT_HOST; touch /opt/ml/checkpoints/c"
    write_files(tmp_path, {"src/go.sh": script, "src/.env": "secret", "input/mine": "kept"})
    trainer = ModelTrainer(
        training_image=image_uri,
        role="SageMakerRole",
        source_code=SourceCode(source_dir=str(tmp_path / "src"), entry_script="go.sh"),
        compute=Compute(instance_type="ml.m5.large", instance_count=2),
        networking=Networking(enable_network_isolation=True),
        checkpoint_config=CheckpointConfig(s3_uri=f"file://{tmp_path}/ck"),
        local_container_root=str(tmp_path),
    )
    trainer.train()
    result = trainer.job.wait()
    assert files_in(result.model_path) == {"algo-1": "go.sh\n", "algo-2": "go.sh\n"}
    assert result.request["EnableNetworkIsolation"]
    assert (tmp_path / "ck/c").exists()
    assert (tmp_path / "input/mine").read_text() == "kept"
    assert leftovers(tmp_path / "scratch") == []


def test_a_failure_is_the_sdks_own_exception(base_image, tmp_path):
    trainer = ModelTrainer(training_image=base_image, local_container_root=str(tmp_path))
    with pytest.raises(FailedStatusError, match="exit code 127"):
        trainer.train()


def test_local_session_says_that_this_is_v3():
    with pytest.raises(ImportError, match="LocalSession needs SageMaker SDK v2"):
        _ = sdk.LocalSession


def test_it_needs_no_credentials_region_or_network(base_image, tmp_path):
    program = f"""
import os, sys
sys.addaudithook(lambda event, _: event == "socket.getaddrinfo" and os._exit(9))
from traingate.sdk import ModelTrainer
trainer = ModelTrainer(training_image={base_image!r})
trainer.train(wait=False)
assert trainer.job.wait().hosts[0].exit_code == 127
"""
    bare = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    assert subprocess.run([sys.executable, "-c", program], env=bare, cwd=tmp_path).returncode == 0
