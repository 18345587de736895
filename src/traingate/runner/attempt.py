"""One run of all a job's hosts. A spot interruption ends an attempt, and the job makes another."""

import functools
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError
from traingate.runner.doors import Door
from traingate.runner.host import HostRun
from traingate.runner.layout import HostLayout
from traingate.runner.logs import JobLog
from traingate.runner.network import JobNetwork
from traingate.runner.results import HostResult, Status
from traingate.runner.spec import RunSpec
from traingate.runner.syncing import link_notice
from traingate.runner.threads import side_by_side, start_thread
from traingate.runner.watching import ChannelWatch

_SYNC_SECONDS = 1


class Ending(Enum):
    """Why an attempt ended. The values are the service's secondary statuses."""

    COMPLETED = "Completed"
    FAILED = "Failed"
    STOPPED = "Stopped"
    TIMED_OUT = "MaxRuntimeExceeded"
    INTERRUPTED = "Interrupted"

    @property
    def status(self) -> Status:
        return "Completed" if self is Ending.COMPLETED else "Failed" if self is Ending.FAILED else "Stopped"


class AbortedError(TraingateError):
    """The caller gave the job up, so it has no result."""


@dataclass(frozen=True)
class _DataFault:
    reason: str


@dataclass
class Controls:
    """How other threads reach a running attempt."""

    events: "queue.SimpleQueue[Ending | HostRun | _DataFault | BaseException]" = field(
        default_factory=queue.SimpleQueue
    )
    aborted: threading.Event = field(default_factory=threading.Event)

    def abort(self) -> None:
        self.aborted.set()
        self.events.put(Ending.STOPPED)

    def raise_if_aborted(self) -> None:
        if self.aborted.is_set():
            raise AbortedError("The job was given up before it ended.", "Run it again.")


class Attempt:
    def __init__(
        self, spec: RunSpec, workspace: Workspace, log: JobLog, controls: Controls, number: int = 0
    ) -> None:
        self.workspace, self.root = workspace, workspace.folder(f"attempt-{number}")
        self.hosts = [
            HostRun(spec, host, HostLayout(spec, host, self.root / host.name, controls.raise_if_aborted), log)
            for host in spec.hosts
        ]
        self.network = JobNetwork(workspace, spec.isolated, controls.aborted)
        self.door = Door(workspace, self.network, spec.port) if spec.port else None
        log.begin_attempt()
        self.ending = Ending.COMPLETED
        self._first_failed: str | None = None
        self.data_fault: str | None = None
        self.seconds = 0.0
        self.channels_read: dict[str, bool] = {}
        self.lone_parts: dict[str, str] = {}
        self._watch: ChannelWatch | None = None
        self._spec, self._controls = spec, controls
        self._terminate_at = self._kill_at = math.inf

    def prepare(self, cleanup: ExitStack) -> None:
        if self._spec.options.watch_channels and self._spec.channels:
            self._watch = cleanup.enter_context(closing(ChannelWatch()))
        for host in self.hosts:
            self._controls.raise_if_aborted()
            host.layout.fill(cleanup, lambda why: self._controls.events.put(_DataFault(why)), self._watch)
        if self._watch:
            canary = next(iter(self._spec.hosts[0].files))
            self._watch.begin(canary, self.hosts[0].layout.place(canary) or self.root)

    def run(self, time_limit: float, interrupt_after: float | None, on_start: Callable[[], object]) -> None:
        """Return when every container has exited. The caller removes them."""
        # A container needs its network only once it starts.
        creations = (functools.partial(host.create, self.workspace, self.network) for host in self.hosts)
        side_by_side([self.network.create, *creations, *([self.door.build] if self.door else [])])
        self._controls.raise_if_aborted()
        started = time.monotonic()
        for host in self.hosts:
            start_thread(functools.partial(self._run_host, host))
        if self.door and (server := self.hosts[0]).container:
            self.door.open()
            server.launched.wait()
            self.door.lead_to(server.container)
        on_start()
        alarms = {Ending.TIMED_OUT: started + time_limit}
        if interrupt_after is not None:
            alarms[Ending.INTERRUPTED] = started + interrupt_after
        self._supervise(alarms)
        self.seconds = time.monotonic() - started
        if self._watch and (container := self.hosts[0].container):
            self.channels_read = self._watch.conclude(container)
            self.lone_parts = self._watch.lone_parts()

    def _predecessors(self, host: HostRun) -> list[HostRun]:
        """A delay counts from the start of these hosts, so that a slow daemon does not use it up."""
        options = self._spec.options
        if options.host_order:
            return self.hosts[: self.hosts.index(host)]
        on_time = [other for other in self.hosts if other.name not in options.start_delays]
        return [] if host in on_time else on_time

    def _run_host(self, host: HostRun) -> None:
        try:
            host.run(self._predecessors(host))
            self._controls.events.put(host)
        except BaseException as error:
            self._controls.events.put(error)

    def _supervise(self, alarms: dict[Ending, float]) -> None:
        sync_at = time.monotonic() + _SYNC_SECONDS
        while self._running:
            wake_at = min(sync_at, self._terminate_at, self._kill_at, *alarms.values())
            with suppress(queue.Empty):
                event = self._controls.events.get(timeout=max(0, wake_at - time.monotonic()))
                self._controls.raise_if_aborted()
                self._handle(event)
                continue
            now = time.monotonic()
            for ending in [ending for ending, moment in alarms.items() if moment <= now]:
                del alarms[ending]
                self._end(ending)
            self._send_due_signals()
            if sync_at <= now:
                # The container is changing these files, and may own them; the last sync is the one that counts.
                with suppress(OSError, TraingateError):
                    self.sync()
                sync_at = time.monotonic() + _SYNC_SECONDS

    @property
    def _running(self) -> list[HostRun]:
        return [host for host in self.hosts if not host.ended]

    def _handle(self, event: Ending | HostRun | _DataFault | BaseException) -> None:
        if isinstance(event, BaseException):
            raise event
        if isinstance(event, Ending):
            self._end(event)
        elif isinstance(event, _DataFault):
            self.data_fault = self.data_fault or event.reason
            self._end(Ending.FAILED)
        else:
            event.ended = True
            if event.exit_code and self.ending is Ending.COMPLETED:
                self._first_failed = event.name
                self._end(Ending.FAILED, delay=self._spec.options.peer_wait_seconds)
            if self._running:
                address = self.network.unused_address()
                for peer in self._running:
                    peer.layout.keep_resolving(event.name, address)

    def _end(self, ending: Ending, delay: float = 0) -> None:
        """Schedule the stop signal. The first cause stands, but any other cause overrides a restart."""
        if self.ending in (Ending.COMPLETED, Ending.INTERRUPTED):
            self.ending = ending
        if self._kill_at == math.inf:
            self._terminate_at = min(self._terminate_at, time.monotonic() + delay)

    def _send_due_signals(self) -> None:
        options, now = self._spec.options, time.monotonic()
        failed = self.ending is Ending.FAILED
        if self._terminate_at <= now:
            for host in self._running:
                host.aborted = failed
                host.signal(self._spec.stop_signal)
            grace = min(options.grace_seconds, options.peer_wait_seconds) if failed else options.grace_seconds
            self._terminate_at, self._kill_at = math.inf, time.monotonic() + grace
        elif self._kill_at <= now:
            for host in self._running:
                host.killed_after_grace = host.exit_code is None
                host.signal("SIGKILL")
            self._kill_at = now + _SYNC_SECONDS

    def first_to_fail(self, hosts: Sequence[HostResult]) -> HostResult | None:
        return next((host for host in hosts if host.name == self._first_failed), None)

    def failure_reason(self, hosts: Sequence[HostResult]) -> str:
        if self.data_fault:
            return self.data_fault
        host = self.first_to_fail(hosts)
        assert host is not None
        said = (host.failure_text or "").strip() or host.start_error
        return f"AlgorithmError: {said or f'{host.name} ended with {host.ending}'}"

    @property
    def hosts_by_number(self) -> list[HostRun]:
        return sorted(self.hosts, key=lambda host: (len(host.name), host.name))

    def folders(self, target: str) -> dict[str, Path]:
        """Each host's copy of a folder."""
        return {host.name: place for host in self.hosts_by_number if (place := host.layout.place(target))}

    def sync(self, *, everything: bool = False) -> None:
        """The first host goes last, so that its file stands where several wrote one path."""
        for host in reversed(self.hosts_by_number):
            for synced, folder in host.layout.synced:
                if synced.continuous or everything:
                    folder.sync()

    @property
    def link_notices(self) -> list[str]:
        folders = (folder for host in self.hosts for _, folder in host.layout.synced)
        return [link_notice(link) for folder in folders for link in folder.removed_links]

    def remove_network(self) -> None:
        try:
            if self.door:
                self.door.close()
        finally:
            self.network.remove()

    def remove_containers(self) -> None:
        side_by_side([host.remove for host in self.hosts])
