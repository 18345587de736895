"""A cold `traingate build cpu` beside a plain Dockerfile that installs the same lock."""

import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import median_seconds, report

from traingate.images.build.base import ensure_base
from traingate.images.build.context import build_context
from traingate.images.build.locks import DEFAULT_TENSORFLOW, find_lock
from traingate.images.identity import resolve_image
from traingate.images.layers import measure

LABEL = "traingate-benchmark"
OURS, PLAIN = f"{LABEL}:ours", f"{LABEL}:plain"
PLAIN_STEPS = """
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv
COPY . /build
RUN python3 -m venv /opt/venv && PIP_CONFIG_FILE=/build/host/pip.conf NETRC=/build/host/netrc \\
    /opt/venv/bin/pip install --no-cache-dir --progress-bar off --requirement /build/lock.txt
"""


def docker(*arguments: str, text: str | None = None) -> str:
    return subprocess.check_output(["docker", *arguments], input=text, text=True)


@contextmanager
def unseen_base() -> Iterator[str]:
    """A base with one new file, so that a build on it is cold and the user's cache is left alone."""
    mark = uuid.uuid4().hex
    name = f"{LABEL}:{mark}"
    dockerfile = f"FROM {ensure_base()}\nLABEL {LABEL}={mark}\nRUN touch /tmp/{mark}\n"
    docker("build", "--quiet", "--tag", name, "-", text=dockerfile)
    try:
        yield name
    finally:
        # Each stage that was built on it has its label.
        docker("image", "prune", "--all", "--force", f"--filter=label={LABEL}={mark}")


def ours(base: str) -> None:
    command = [sys.executable, "-m", "traingate", "build", "cpu", "--base-image", base, "--tag", OURS]
    subprocess.run(command, check=True, capture_output=True)


def plain(base: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(find_lock("cpu", DEFAULT_TENSORFLOW)[1], Path(scratch, "lock.txt"))
        Path(scratch, "Dockerfile").write_text(f"FROM {base}{PLAIN_STEPS}")
        build_context(Path(scratch), PLAIN, progress=lambda _: None)


def cold_seconds(build: Callable[[str], None], tag: str) -> float:
    with unseen_base() as base:
        (seconds,) = median_seconds({tag: partial(build, base)}, rounds=1).values()
        print(f"  {tag}: {measure(resolve_image(tag)).size / 1e9:.2f} GB")
    return seconds


if __name__ == "__main__":
    report("traingate build cpu / a plain Dockerfile", cold_seconds(ours, OURS) / cold_seconds(plain, PLAIN))
