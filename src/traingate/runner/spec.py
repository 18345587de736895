"""All that the runner needs to know of a job, whatever its kind."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from traingate.errors import UsageError
from traingate.images.identity import Image
from traingate.runner.channels import Channel
from traingate.runner.options import JobOptions
from traingate.runner.storage import Storage

MAX_HOSTS = 64


@dataclass(frozen=True)
class HostSpec:
    name: str
    gpus: bool = False
    files: Mapping[str, str | Path] = field(default_factory=dict)
    """By path in the container: a text, or a file to copy."""


@dataclass(frozen=True)
class Synced:
    """A folder whose files are copied to storage."""

    target: str
    uri: str
    restore: Callable[[str], bool] | None = None
    """Which of the stored objects, by URI, the folder starts with."""
    continuous: bool = True
    """It is copied each second while the run lasts, and not only at its end."""


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    image: Image
    command: Sequence[str]
    environment: Mapping[str, str]
    hosts: Sequence[HostSpec]
    """In their starting order."""
    options: JobOptions
    storage: Storage
    isolated: bool = False
    folders: Sequence[str] = ()
    """Each host has its own, empty and writable. One that lies in an earlier one shares its mount."""
    read_only: Mapping[str, Path] = field(default_factory=dict)
    """This machine's folders, by their path in the containers."""
    channels: Sequence[Channel] = ()
    mounted_channels: Mapping[str, Path] = field(default_factory=dict)
    """The channels that get the user's own folder, read-only, in place of a copy."""
    synced: Sequence[Synced] = ()
    stop_signal: str = "SIGTERM"
    hostname: str | None = None
    port: int | None = None
    """The port of the first host that the attempt's door leads to."""


def require_room_for(hosts: int, field: str) -> None:
    if hosts > MAX_HOSTS:
        raise UsageError(
            f"{field} asks for {hosts} hosts; one machine runs at most {MAX_HOSTS}.",
            "Lower InstanceCount, or run the job on SageMaker.",
        )


def check_options(options: JobOptions, hosts: Sequence[str]) -> None:
    names = sorted(hosts)
    for name in (*options.start_delays, *options.host_order):
        if name not in names:
            raise UsageError(f"The job has no host called {name!r}.", f"Its hosts are {', '.join(names)}.")
    for what, seconds in (
        ("grace period", options.grace_seconds),
        ("wait for peers", options.peer_wait_seconds),
        ("time to the interruption", options.interrupt_after_seconds or 0),
        *((f"start delay of {name}", delay) for name, delay in options.start_delays.items()),
    ):
        if not math.isfinite(seconds) or seconds < 0:
            raise UsageError(f"The {what} is {seconds}.", "Give a number of seconds, 0 or more.")
