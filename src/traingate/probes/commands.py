"""Run a user's command inside an image, as its job would find things, with no network."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from traingate.container_paths import MODEL_FOLDER
from traingate.daemon.containers import Completed, Mount
from traingate.images.identity import Image
from traingate.images.interpreter import job_python


def run_command(
    image: Image,
    command: str | Sequence[str],
    *,
    model: Path | None = None,
    mounts: Sequence[Mount] = (),
    environment: Mapping[str, str] | None = None,
    timeout: float,
) -> Completed:
    """A text is a shell command. `model` is a folder, which becomes /opt/ml/model."""
    words = ["sh", "-c", command] if isinstance(command, str) else command
    mounts = [*mounts, *([Mount(model, MODEL_FOLDER)] if model else [])]
    # With the variables that the job's start script sets, such as those of a virtual environment.
    return job_python(image, environment).run(image, words, mounts=mounts, timeout=timeout)
