"""The one-host MNIST job: through traingate, as a bare script, and through stock local mode."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import median_seconds, report
from stock import StockLocalMode

from traingate.bundled import RESOURCES_DIR

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
os.environ.update(AWS_EC2_METADATA_DISABLED="true", SAGEMAKER_SUPPRESS_V2_WARNING="1", TRAINGATE_OFFLINE="1")

MNIST = RESOURCES_DIR / "mnist"


def require_model(output: Path) -> None:
    with tarfile.open(output / "model.tar.gz") as archive:
        assert archive.getmember("my_model.h5").size > 100_000


def main() -> None:
    from sagemaker.tensorflow import TensorFlow

    from support.peer_images import aws_toolkit_image, our_cpu_image
    from traingate.sdk import LocalSession

    image = our_cpu_image()
    toolkit_image = aws_toolkit_image(image)
    session = LocalSession()

    with tempfile.TemporaryDirectory() as scratch, StockLocalMode() as stock:

        def through_traingate() -> None:
            output = Path(tempfile.mkdtemp(dir=scratch))
            with contextlib.redirect_stdout(io.StringIO()):
                TensorFlow(
                    entry_point=str(MNIST / "mnist.py"),
                    role="SageMakerRole",
                    instance_type="local",
                    instance_count=1,
                    sagemaker_session=session,
                    image_uri=image,
                    model_dir="/opt/ml/model",
                    output_path=f"file://{output}",
                ).fit(f"file://{MNIST / 'data'}")
            require_model(output)

        def script_alone() -> None:
            output = tempfile.mkdtemp(dir=scratch)
            mounts = [f"{MNIST}:/code:ro", f"{MNIST / 'data'}:/opt/ml/input/data/training:ro"]
            mounts.append(f"{output}:/opt/ml/model")
            command = ["docker", "run", "--rm", "--network=none", f"--user={os.getuid()}"]
            command += [*(f"--volume={mount}" for mount in mounts), image, "python", "/code/mnist.py"]
            subprocess.run(command, check=True, capture_output=True)

        def through_stock() -> None:
            output = Path(tempfile.mkdtemp(dir=scratch))
            result = stock.fit(
                toolkit_image, output, script=MNIST / "mnist.py", inputs={"training": MNIST / "data"}
            )
            assert result.succeeded, result.log + result.error
            require_model(output)

        script_alone()  # Reads TensorFlow into the page cache, which all three share.
        seconds = median_seconds(
            {"traingate": through_traingate, "script alone": script_alone, "stock local mode": through_stock}
        )
    report("MNIST job, traingate / script alone", seconds["traingate"] / seconds["script alone"], at_most=1.2)
    report(
        "MNIST job, stock local mode / traingate",
        seconds["stock local mode"] / seconds["traingate"],
        at_least=1.7,
    )


if __name__ == "__main__":
    main()
