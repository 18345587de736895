"""The whole gate, as a user starts it, against one job and against an empty container.

Name `shell`, `cpu`, `make` or `pytorch` to run that part alone. The last needs micromamba.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import median_seconds, report

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from support.framework_images import current_pytorch_image
from support.peer_images import our_base_image, our_cpu_image
from traingate.bundled import RESOURCES_DIR
from traingate.images.build.onto import build_onto
from traingate.jobs import build_request, run_job


def build(folder: Path, train: str) -> str:
    (folder / "Dockerfile").write_text(f"FROM {our_base_image()}\nCOPY train /usr/local/bin/\n")
    (folder / "train").write_text(train)
    (folder / "train").chmod(0o755)
    return subprocess.run(
        ["docker", "build", "-q", folder], check=True, capture_output=True, text=True
    ).stdout.strip()


def gate(image: str, folder: Path, expected: str) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "traingate", "check", image, "--json"], cwd=folder, capture_output=True
    )
    verdict = json.loads(done.stdout)
    assert verdict["verdict"] == expected, done.stderr.decode()
    assert bool(verdict["jobs"]) == (expected == "approved")


def mnist_job(image: str, script: str, folder: Path) -> None:
    mnist = RESOURCES_DIR / "mnist"
    request = build_request(
        image,
        output=folder / "job",
        script=mnist / script,
        inputs={"training": mnist / "data"},
        isolated=True,
    )
    result = run_job(request)
    assert result.succeeded, result.explain()


def shell_image(folder: Path) -> None:
    shell = build(folder, "#!/bin/sh\necho weights > /opt/ml/model/model.txt\n")
    broken = build(folder, "#!/bin/sh\r\necho weights > /opt/ml/model/model.txt\r\n")
    # With no network, as that is the quickest that Docker gets.
    empty = ["docker", "run", "--rm", "--network=none", shell, "true"]
    rivals = {
        "empty docker run": partial(subprocess.run, empty, check=True),
        "gate, shell image": partial(gate, shell, folder, "approved"),
        "gate, image that cannot start": partial(gate, broken, folder, "rejected"),
    }
    seconds = median_seconds(rivals, rounds=5)
    report(
        "gate on a shell image / empty docker run",
        seconds["gate, shell image"] / seconds["empty docker run"],
        at_most=15,
    )


def against_mnist(title: str, image: str, script: str, folder: Path, *, at_most: float) -> None:
    mnist_job(image, script, folder)  # Fills the page cache for both sides.
    rivals = {
        "one MNIST job": partial(mnist_job, image, script, folder),
        f"gate, {title}": partial(gate, image, folder, "approved"),
    }
    job, whole = median_seconds(rivals, rounds=3).values()
    report(f"gate on {title} / one MNIST job", whole / job, at_most=at_most)


def cpu_image(folder: Path) -> None:
    against_mnist("the CPU image", our_cpu_image(), "mnist.py", folder, at_most=5)


def make_gate(folder: Path) -> None:
    """What a contributor waits for once the image is built: tox, the cached build, the gate and our own tests."""
    checkout = Path(__file__).resolve().parents[1]
    make = partial(subprocess.run, ["make", "gate"], cwd=checkout, check=True, capture_output=True)
    make()  # Makes tox's environment, and builds the image.
    rivals = {"one MNIST job": partial(mnist_job, our_cpu_image(), "mnist.py", folder), "make gate": make}
    job, whole = median_seconds(rivals, rounds=3).values()
    report("make gate / one MNIST job", whole / job, at_most=7.5)


def pytorch_images(folder: Path) -> None:
    image = current_pytorch_image()
    against_mnist("PyTorch with AWS's toolkit", image, "mnist_torch.py", folder, at_most=8)
    against_mnist("PyTorch with our launcher", build_onto(image), "mnist_torch.py", folder, at_most=8)


if __name__ == "__main__":
    parts = {"shell": shell_image, "cpu": cpu_image, "make": make_gate, "pytorch": pytorch_images}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
