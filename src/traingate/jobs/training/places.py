"""Where a training job's results go."""

from collections.abc import Mapping
from typing import Any

from traingate.runner.storage import join, local_path


def output_uri(request: Mapping[str, Any], kind: str) -> str:
    config = request["OutputDataConfig"]
    name = kind if config.get("CompressionType") == "NONE" else f"{kind}.tar.gz"
    if folder := local_path(config["S3OutputPath"]):
        return f"file://{folder / name}"
    return join(config["S3OutputPath"], request["TrainingJobName"], "output", name)


def tensorboard_uri(request: Mapping[str, Any]) -> str:
    folder = request["TensorBoardOutputConfig"]["S3OutputPath"]
    return join(folder, request["TrainingJobName"], "tensorboard-output")
