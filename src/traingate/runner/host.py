"""One host's container, from creation to exit."""

import os
import threading
from collections.abc import Mapping
from typing import Any

from traingate.daemon import containers
from traingate.daemon.workspace import Workspace
from traingate.runner.layout import HostLayout
from traingate.runner.logs import JobLog
from traingate.runner.network import JobNetwork
from traingate.runner.results import HostResult
from traingate.runner.spec import HostSpec, RunSpec


class HostRun:
    def __init__(self, spec: RunSpec, host: HostSpec, layout: HostLayout, log: JobLog) -> None:
        self.name, self.layout = host.name, layout
        self.launched = threading.Event()
        """Set once the container has started, or never will."""
        self.ended = False
        self.exit_code: int | None = None
        self.aborted = self.killed_after_grace = False
        self._spec, self._host, self._log = spec, host, log
        self.container: str | None = None
        self._out_of_memory = False
        self._start_error: str | None = None
        self._called_off = threading.Event()
        self._starting = threading.Lock()

    def create(
        self, workspace: Workspace, network: JobNetwork, more: Mapping[str, Any] | None = None
    ) -> None:
        """`more` is added to the container's configuration."""
        spec, options = self._spec, self._spec.options
        limits: dict[str, Any] = {"ShmSize": options.shm_bytes or _half_of_memory()}
        if options.memory_bytes:
            limits |= {"Memory": options.memory_bytes, "MemorySwap": options.memory_bytes}
        published = network.port_bindings(spec.port)
        self.container = containers.create_container(
            workspace,
            spec.image.id,
            mounts=self.layout.mounts,
            environment=spec.environment,
            gpus=self._host.gpus,
            config={
                "Entrypoint": list(spec.command),
                "Cmd": [],
                "NetworkingConfig": network.endpoint_config(self.name),
                **({"Hostname": spec.hostname} if spec.hostname else {}),
                **({"ExposedPorts": {port: {} for port in published}} if published else {}),
                **(more or {}),
            },
            host_config={"Init": options.init, **limits, **network.host_config(), "PortBindings": published},
        )

    def run(self, after: "list[HostRun]") -> None:
        """Start when it is this host's turn, and return when its container has exited."""
        assert self.container is not None
        try:
            for other in after:
                other.launched.wait()
            self._called_off.wait(self._spec.options.start_delays.get(self.name, 0))
            with self._starting:
                if self._called_off.is_set():
                    return
                chunks = containers.attach(self.container)
                containers.start_container(self.container)
        except containers.CannotStartError as error:
            self._start_error = error.problem
            self.exit_code = 126 if "permission denied" in error.problem else 127
            return
        finally:
            self.launched.set()
        self._log.follow(self.name, chunks)
        self.exit_code, self._out_of_memory = containers.wait_for_exit(self.container)

    def signal(self, signal_name: str) -> None:
        """Signal the container; one that has not started yet never will."""
        with self._starting:
            self._called_off.set()
        if self.container is not None and self.exit_code is None:
            containers.signal_container(self.container, signal_name)

    def remove(self) -> None:
        with self._starting:
            self._called_off.set()
        if self.container is not None:
            containers.remove_container(self.container)

    def result(self) -> HostResult:
        return HostResult(
            name=self.name,
            exit_code=self.exit_code,
            out_of_memory=self._out_of_memory,
            aborted=self.aborted,
            killed_after_grace=self.killed_after_grace,
            start_error=self._start_error,
            log_tail=self._log.tail(self.name),
        )


def _half_of_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
