"""Create, start and remove containers, and run a single command in an image."""

import functools
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traingate.daemon.client import connect, create_from_config, docker_errors, hang_up
from traingate.daemon.groups import joining_groups, unless_killed
from traingate.daemon.idle import empty_image
from traingate.daemon.memory_kills import ran_out_of_memory
from traingate.daemon.shutdown import uninterrupted
from traingate.daemon.variants.selinux import security_options
from traingate.daemon.variants.stores import platform_to_run
from traingate.daemon.variants.traits import means_no_gpu, require_docker
from traingate.daemon.workspace import Workspace
from traingate.errors import NoGpuError, TraingateError

MAX_OUTPUT_BYTES = 16 * 2**20
_ALL_GPUS = [{"Driver": "", "Count": -1, "Capabilities": [["gpu"]]}]
# What the runtime says when the image, not the machine, keeps a process from starting.
_IMAGE_FAULTS = ("exec: ", "unable to find user", "unable to find group", "chdir to cwd")

_ours: dict[str, Any] = {}
"""The containers that this process has yet to remove, each with its stream of output, once it has one."""


class CannotStartError(TraingateError):
    """The image's own program or user kept the container from starting."""


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Completed:
    """How a command ended. Each stream keeps its last MAX_OUTPUT_BYTES."""

    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool = False
    out_of_memory: bool = False

    @property
    def ending(self) -> str:
        names = {128 + number: f" ({number.name})" for number in signal.Signals}
        return f"exit code {self.exit_code}{names.get(self.exit_code, '')}"


def create_container(
    workspace: Workspace,
    image: str,
    *,
    mounts: Sequence[Mount] = (),
    environment: Mapping[str, str] | None = None,
    gpus: bool = False,
    config: Mapping[str, Any] | None = None,
    host_config: Mapping[str, Any] | None = None,
) -> str:
    """Return the id of a container that goes with the workspace, if not before.

    It has no network unless `host_config` names one.
    """
    require_docker()
    with docker_errors(f"inspect {image}"):
        platform = platform_to_run(image)
    body = {
        "Image": image,
        "Labels": workspace.labels,
        "Env": [f"{name}={value}" for name, value in (environment or {}).items()],
        "Healthcheck": {"Test": ["NONE"]},
        **(config or {}),
        "HostConfig": {
            "NetworkMode": "none",
            # Output is read as it is written, so the daemon need not keep a copy on disk.
            "LogConfig": {"Type": "none"},
            "Mounts": [
                {
                    "Type": "bind",
                    "Source": str(m.source.resolve()),
                    "Target": m.target,
                    "ReadOnly": not m.writable,
                }
                for m in mounts
            ],
            "DeviceRequests": _ALL_GPUS if gpus else None,
            "SecurityOpt": security_options((m.source, m.writable) for m in mounts),
            **(host_config or {}),
        },
    }
    with joining_groups() as end_with_groups, workspace.cleanups.making() as defer:
        container = create_from_config(body, platform)
        _ours[container] = None
        remove = functools.partial(_remove_if_ours, container)
        defer(remove)
        end_with_groups(remove)
    return container


@unless_killed()
def start_container(container: str) -> None:
    import docker.errors

    with docker_errors("start a container"):
        try:
            connect().start(container)
        except docker.errors.APIError as error:
            reason = str(error.explanation)
            if means_no_gpu(reason):
                raise NoGpuError(
                    f"Docker has no GPU to give ({reason}).",
                    "Install the NVIDIA driver and Container Toolkit, or run on the CPU.",
                ) from error
            if any(fault in reason for fault in _IMAGE_FAULTS):
                raise CannotStartError(reason) from error
            raise


@unless_killed()
def attach(container: str) -> Iterator[tuple[bytes | None, bytes | None]]:
    """Return (stdout, stderr) chunks until the container exits. Call this before starting it."""
    with docker_errors("read a container's output"):
        chunks: Any = connect().attach(container, stream=True, demux=True)
    if container in _ours:
        _ours[container] = chunks
    return _closing(chunks)


def _closing(chunks: Any) -> Iterator[tuple[bytes | None, bytes | None]]:
    try:
        yield from chunks
    finally:
        hang_up(chunks)


def open_through_daemon(container: str, path: str) -> None:
    """Have the daemon read a small file of a container, which need not be running."""
    with docker_errors("read a container's file"):
        chunks, _ = connect().get_archive(container, path)
        next(iter(chunks), None)


def signal_container(container: str, signal_name: str) -> None:
    """Send a signal, unless the container has already ended."""
    import docker.errors

    with docker_errors("signal a container"):
        try:
            connect().kill(container, signal_name)
        except docker.errors.APIError as error:
            if error.status_code not in (404, 409) and "not running" not in str(error):
                raise


@unless_killed()
def wait_for_exit(container: str) -> tuple[int, bool]:
    """Return the exit code, and whether the kernel killed a process there for lack of memory."""
    with docker_errors("wait for a container"):
        exit_code = int(connect().wait(container)["StatusCode"])
        return exit_code, ran_out_of_memory(container, exit_code)


def remove_container(container: str) -> None:
    import docker.errors

    with uninterrupted(), docker_errors("remove a container"), suppress(docker.errors.NotFound):
        if chunks := _ours.get(container):
            hang_up(chunks)  # The daemon cannot end a container whose output waits for a reader.
        try:
            connect().remove_container(container, force=True, v=True)
        except docker.errors.APIError as error:
            if "already in progress" not in str(error):
                raise
            connect().wait(container, timeout=connect().timeout, condition="removed")
    _ours.pop(container, None)


def _remove_if_ours(container: str) -> None:
    if container in _ours:
        remove_container(container)


@contextmanager
def removed_afterwards(container: str) -> Iterator[None]:
    """Remove the container when the block ends, without waiting for its workspace to close."""
    try:
        yield
    finally:
        remove_container(container)


def run_once(
    image: str,
    command: Sequence[str],
    *,
    mounts: Sequence[Mount] = (),
    environment: Mapping[str, str] | None = None,
    timeout: float = 600,
    gpus: bool = False,
    user: str | None = None,
) -> Completed:
    """Run `command` in place of the image's entrypoint, with no network. A missing program exits 127."""
    config = {"Entrypoint": list(command), "Cmd": [], **({"User": user} if user else {})}
    with Workspace() as workspace:
        container = create_container(
            workspace,
            image,
            mounts=mounts,
            environment=environment,
            gpus=gpus,
            config=config,
            host_config={"Init": True},
        )
        return _run_to_end(container, timeout)


def _run_to_end(container: str, timeout: float) -> Completed:
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        signal_container(container, "SIGKILL")

    chunks = attach(container)
    start_container(container)
    timer = threading.Timer(timeout, expire)
    timer.daemon = True
    timer.start()
    stdout, stderr = bytearray(), bytearray()
    try:
        for pair in chunks:
            for kept, chunk in zip((stdout, stderr), pair, strict=True):
                kept += chunk or b""
                del kept[:-MAX_OUTPUT_BYTES]
        exit_code, out_of_memory = wait_for_exit(container)
    finally:
        timer.cancel()
    return Completed(
        exit_code,
        stdout.decode(errors="replace"),
        stderr.decode(errors="replace"),
        expired.is_set(),
        out_of_memory,
    )


def why_no_gpu(image: str | None = None) -> str | None:
    """Ask Docker for the GPUs, with this image or else an empty one, and return its reason if it has none."""
    with ExitStack() as stack:
        image = image or stack.enter_context(empty_image(stack.enter_context(Workspace()).labels))
        try:
            run_once(image, ["true"], gpus=True, timeout=60)
        except NoGpuError as error:
            return error.problem
    return None
