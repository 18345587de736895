"""The SDK's TensorFlow estimator can run a script in the image. test/gate.toml counts this in the verdict."""

import json

from sagemaker.tensorflow import TensorFlow

SCRIPT = """
import json, os, pathlib, sys
seen = {"arguments": sys.argv[1:], "data": sorted(os.listdir(os.environ["SM_CHANNEL_TRAINING"]))}
pathlib.Path(os.environ["SM_MODEL_DIR"], os.environ["SM_CURRENT_HOST"]).write_text(json.dumps(seen))
"""


def test_each_host_gets_the_script_its_arguments_and_the_data(
    sagemaker_local_session, image_uri, framework_version, mnist_dir, model_archive, tmp_path
):
    (tmp_path / "look.py").write_text(SCRIPT)
    estimator = TensorFlow(
        entry_point=str(tmp_path / "look.py"),
        role="SageMakerRole",
        instance_type="local",
        instance_count=2,
        sagemaker_session=sagemaker_local_session,
        image_uri=image_uri,
        model_dir="/opt/ml/model",
        output_path=f"file://{tmp_path / 'output'}",
        framework_version=framework_version,
        py_version="py3",
        hyperparameters={"epochs": 3},
        distribution={"multi_worker_mirrored_strategy": {"enabled": True}},
    )

    estimator.fit(f"file://{mnist_dir / 'data'}")

    archive = model_archive(tmp_path / "output")
    for host in ("algo-1", "algo-2"):
        assert json.loads(archive.read(host)) == {
            "arguments": ["--epochs", "3", "--model_dir", "/opt/ml/model"],
            "data": ["test.npz", "train.npz"],
        }
