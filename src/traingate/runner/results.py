"""What each host of a run did."""

import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from traingate.text import shortened

Status = Literal["Completed", "Failed", "Stopped"]


@dataclass(frozen=True, kw_only=True)
class HostResult:
    """How one host's container ended. The `hosts` of a `JobResult` or a `ProcessingResult` holds them."""

    name: str
    """The host's name within the job, such as `algo-1`."""
    exit_code: int | None
    """The container's exit code, or None if the host never started."""
    out_of_memory: bool = False
    """Whether Docker reported an out-of-memory kill in the container."""
    aborted: bool = False
    """Whether traingate ended this host because another one had failed."""
    killed_after_grace: bool = False
    """Whether the host was still running when the grace period ran out."""
    start_error: str | None = None
    """Why the image's program could not be executed."""
    failure_text: str | None = None
    """The first 1024 characters of /opt/ml/output/failure; None if there is no such file."""
    wrote_success_file: bool = False
    """Whether the host of a training job left the file /opt/ml/output/success."""
    log_tail: str = ""
    """The end of stdout and stderr together."""

    @property
    def to_blame(self) -> bool:
        """Whether the host failed by itself, and not because a peer had."""
        return bool(self.exit_code) and not self.aborted

    @property
    def hid_failure(self) -> bool:
        """Whether the host wrote a failure file and exited 0, which the service takes for success."""
        return self.exit_code == 0 and self.failure_text is not None

    @property
    def skipped_success_file(self) -> bool:
        """Whether the host exited 0 without the file that a script-mode launcher writes after the script."""
        return self.exit_code == 0 and not self.wrote_success_file

    @property
    def signal_name(self) -> str | None:
        """The signal that the exit code stands for, by the convention 128 + number."""
        try:
            return signal.Signals((self.exit_code or 0) - 128).name
        except ValueError:
            return None

    @property
    def ending(self) -> str:
        """How the host ended, in words, such as "exit code 137 (SIGKILL, out of memory)"."""
        if self.exit_code is None:
            return "never started"
        causes = [self.signal_name, "out of memory" if self.out_of_memory else None]
        named = ", ".join(cause for cause in causes if cause)
        return f"exit code {self.exit_code}" + (f" ({named})" if named else "")


def last_log_lines(host: HostResult) -> list[str]:
    return [shortened(line, 500) for line in host.log_tail.splitlines()[-20:]]


@dataclass(frozen=True)
class MetricPoint:
    """One value that a metric's regex found in the log. `JobResult.metric_history` holds them."""

    value: float
    """The number that the regex captured."""
    time: datetime
    """When the line appeared in the log."""
    host: str
    """The name of the host that logged it."""


def account_of(hosts: Sequence[HostResult]) -> Iterator[str]:
    """How each host ended, with the last log lines of those to blame."""
    for host in hosts:
        yield f"{host.name}: {host.ending}" + (", stopped after a peer failed" if host.aborted else "")
        if host.to_blame:
            yield from (f"  {line}" for line in last_log_lines(host))
