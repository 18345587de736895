"""Where docker/ and resources/ are: inside the wheel, or at the top of a checkout."""

from pathlib import Path

PACKAGE_DIR = Path(__file__).resolve().parent
_ROOT = PACKAGE_DIR / "_bundled" if (PACKAGE_DIR / "_bundled").is_dir() else PACKAGE_DIR.parents[1]

DOCKER_DIR = _ROOT / "docker"
RESOURCES_DIR = _ROOT / "resources"
MNIST_DIR = RESOURCES_DIR / "mnist"
