"""Run a transform's instances side by side, and put together what they did."""

import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

from traingate.causes.diagnosis import Diagnosis
from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError
from traingate.jobs.hosting.server import Server, StartError
from traingate.jobs.transform.client import Client, Halted
from traingate.jobs.transform.instance import Instance
from traingate.jobs.transform.plan import Plan
from traingate.jobs.transform.result import ObjectFailure, ServerFault, TransformResult
from traingate.runner.attempt import AbortedError
from traingate.runner.results import Status
from traingate.runner.run import disk_errors
from traingate.runner.storage import StoredObject
from traingate.runner.threads import side_by_side, start_thread
from traingate.text import some

_SECONDS_FOR_LAST_WORDS = 0.5
_SECONDS_TO_EXIT = 3


class Execution:
    def __init__(self, plan: Plan, servers: Mapping[str, Server], workspace: Workspace) -> None:
        self.started = datetime.now(UTC)
        self.halted = threading.Event()
        self._plan, self._servers, self._workspace = plan, servers, workspace
        self._aborted = False
        self._reasons: dict[StoredObject, str] = {}
        self._faults: dict[str, ServerFault] = {}
        self._empty: list[StoredObject] = []
        self._warnings = list(plan.warnings)

    def stop(self) -> None:
        self.halted.set()
        for server in self._servers.values():
            start_thread(partial(_stop_quietly, server))

    def abort(self) -> None:
        self._aborted = True
        self.halted.set()
        side_by_side([server.abort for server in self._servers.values()])

    def run(self) -> TransformResult:
        try:
            with disk_errors(self._workspace):
                side_by_side(
                    [partial(self._run_host, host, server) for host, server in self._servers.items()]
                )
                if self._aborted:
                    raise AbortedError("The job was aborted.")
                return self._conclude()
        finally:
            self._plan.outputs.remove_empty_folders()

    def _run_host(self, host: str, server: Server) -> None:
        try:
            with server:
                try:
                    server.wait_until_ready()
                    self._transform(host, server)
                    # An abort alone would lose the end of the log. A server has nothing else to save.
                    start_thread(partial(_stop_quietly, server)).join(_SECONDS_TO_EXIT)
                except StartError as error:
                    found = Diagnosis(error.cause, error.problem, error.remedy)
                    self._faults[host] = ServerFault(host, found, error.log_tail, started=False)
                except (Halted, AbortedError):
                    self._aborted = self._aborted or not self.halted.is_set()
                    server.stop()
        except BaseException:
            self.abort()
            raise

    def _transform(self, host: str, server: Server) -> None:
        client = Client(server, self._plan.request, self.halted, self._warnings.append)
        instance = Instance(self._plan, client, self._workspace.path, self._warnings.append)
        with closing(instance.transform(self._plan.shares[host])) as failures:
            for source, reason in failures:
                self._reasons[source] = reason
                if client.failed and host not in self._faults:  # Later, the log would be of other objects.
                    self._faults[host] = _fault_of(host, server, client.failed)
        if client.failed and not server.running and not self.halted.is_set():
            self._faults[host] = _fault_of(host, server, client.failed)
        self._empty += instance.empty
        if client.retried:
            self._warnings.append(
                f"A request to {host} passed only when it was tried again. {client.retried}"
            )

    def _conclude(self) -> TransformResult:
        plan, outputs = self._plan, self._plan.outputs.written
        if self._empty:
            names = some(sorted(source.key for source in self._empty))
            self._warnings.append(f"Nothing was sent for an empty object, and its .out is empty: {names}.")
        if moved := plan.outputs.set_earlier_aside():
            self._warnings.append(f"Earlier results that are not this job's were renamed: {some(moved)}.")
        status: Status = "Completed"
        if len(outputs) < len(plan.sources):
            status = "Stopped" if self.halted.is_set() else "Failed"
        return TransformResult(
            name=plan.request["TransformJobName"],
            request=plan.request,
            status=status,
            started=self.started,
            ended=datetime.now(UTC),
            objects=len(plan.sources),
            outputs=outputs,
            failures=tuple(
                ObjectFailure(source.uri, self._reasons[source])
                for source in plan.sources
                if source in self._reasons
            ),
            faults=tuple(self._faults[host] for host in self._servers if host in self._faults),
            warnings=tuple(dict.fromkeys(self._warnings)),
        )


def _stop_quietly(server: Server) -> None:
    with suppress(TraingateError):  # The host's own thread decides what the job comes to.
        server.stop()


def _fault_of(host: str, server: Server, error: str) -> ServerFault:
    if server.running:
        time.sleep(_SECONDS_FOR_LAST_WORDS)  # An answer comes sooner than news of an exit.
    ending = None if server.running else server.wait()
    found = server.diagnose(error)
    if ending and not ending.asked:
        symptom = f"`serve` ended with {ending.host.ending} during the job."
        found = found.after(symptom) if found else Diagnosis("exited", symptom, "")
    return ServerFault(host, found, server.log_tail)
