"""Settings of the local runner that no request has a field for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LogHandler = Callable[[str, list[str]], None]
"""Called with a host's name and its next lines."""


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """Settings for running on this machine, which SageMaker's requests have no field for."""

    init: bool = True
    """Run an init as PID 1, as the service appears to."""
    grace_seconds: float = 120
    """The time between the stop signal and SIGKILL."""
    shm_bytes: int | None = None
    """The size of /dev/shm; half of the machine's memory by default."""
    memory_bytes: int | None = None
    """Each host's memory limit; there is none by default."""
    gpus: bool | None = None
    """Ask Docker for the GPUs; by default only the instance type `local_gpu` does."""
    start_delays: Mapping[str, float] = field(default_factory=dict)
    """Seconds by which to start a host late, such as {"algo-2": 5}."""
    host_order: Sequence[str] = ()
    """Start these hosts first, one after another, and list them first in their instance group."""
    peer_wait_seconds: float = 15
    """How long the other hosts may run on after one has failed, before they are stopped."""
    pass_credentials: bool = False
    """Give the caller's AWS credentials to the containers. Network isolation overrides this."""
    interrupt_after_seconds: float | None = None
    """Interrupt the job once, as the loss of a spot instance would, and restart it."""
    on_log: LogHandler | None = None
    """A function that is called with a host's name and its next log lines, as they arrive."""
    log_dir: Path | None = None
    """Keep each host's whole log in this folder, as `<host>.log`."""
    watch_channels: bool = False
    """Find out which channels the job reads, for the result's `channels_read`."""
    max_payload_bytes: int = 6 * 2**20
    """The largest request or answer that an endpoint allows."""
    stock_output_layout: bool = False
    """Pack all of /opt/ml/output into output.tar.gz, as stock local mode does, and not only its data folder."""
    s3_client: Any = None
    """The boto3 client for s3:// locations; by default one is made from the environment."""
