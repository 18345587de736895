"""One `serve` container, from the model's archive to its first pings and its end."""

import dataclasses
import math
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Self

from traingate.causes.diagnosis import Diagnosis
from traingate.causes.matching import diagnose
from traingate.causes.of_runs import setting_of
from traingate.container_paths import MODEL_FOLDER
from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError
from traingate.images.identity import resolve_image
from traingate.images.start.trace import StartFault, trace_start
from traingate.jobs.hosting.exchange import PORT, Connections, NoAnswer, Reply
from traingate.jobs.hosting.health import START_SECONDS, HealthWatch
from traingate.jobs.hosting.model import container_of, validate_model
from traingate.jobs.hosting.model_files import lay_out, model_sources
from traingate.jobs.hosting.start_error import StartError, explained
from traingate.jobs.instances import base_environment, check_architecture, wants_gpus
from traingate.jobs.names import region
from traingate.runner.attempt import AbortedError, Attempt, Controls, Ending
from traingate.runner.background import BackgroundJob
from traingate.runner.logs import JobLog
from traingate.runner.options import JobOptions
from traingate.runner.results import HostResult
from traingate.runner.run import disk_errors, run_attempt
from traingate.runner.spec import HostSpec, RunSpec, check_options
from traingate.runner.storage import Storage
from traingate.runner.threads import start_thread

__all__ = ["NoAnswer", "Reply", "Server", "ServerEnding", "StartError"]

GRACE_SECONDS = 30
_MARK_CHARACTERS = 4096
_SECONDS_FOR_THE_LOG = 0.2
_LOOKS_AT_THE_LOG = 4  # On a busy machine, the telling line may come late.


@dataclass(frozen=True)
class ServerEnding:
    host: HostResult
    asked: bool
    """It was stopped, and did not end by itself."""

    def describe(self) -> dict[str, Any]:
        return {"Running": False, "ExitCode": self.host.exit_code}


class Server(BackgroundJob[ServerEnding]):
    """Making one starts it. `model` is a CreateModel request, and `environment` is added to its own."""

    def __init__(
        self,
        model: Mapping[str, Any],
        *,
        name: str,
        options: JobOptions | None = None,
        instance_type: str = "local",
        host: str = "algo-1",
        environment: Mapping[str, str] | None = None,
        start_seconds: float = START_SECONDS,
        on_wait: Callable[[Diagnosis], None] | None = None,
    ) -> None:
        if not (math.isfinite(start_seconds) and start_seconds > 0):
            raise UsageError(f"The start limit is {start_seconds}.", "Give a number of seconds above 0.")
        self._spec = _plan(model, options or JobOptions(), instance_type, host, environment or {})
        self._sources = model_sources(container_of(model), self._spec.storage)
        self._host, self._start_seconds, self._controls = host, start_seconds, Controls()
        self._on_wait = on_wait or self._log_the_wait
        self._model_paths: list[str] = []
        self._attempt: Attempt | None = None
        self._fault: Diagnosis | None = None
        self._settled, self._ended = threading.Event(), threading.Event()
        self.ready = False
        """Its pings have passed."""
        self._connections = Connections(self._connect)
        self.send = self._connections.send
        super().__init__(name, Workspace(), JobLog(self._spec.options))

    @property
    def log_tail(self) -> str:
        return self._log.tail(self._host)

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    def wait_until_ready(self) -> None:
        """Raise StartError, once all is removed, if the container never becomes healthy."""
        try:
            self._settled.wait()
        except BaseException:
            self.abort()
            raise
        if not self.ready:
            self.wait()
            raise AbortedError("The server was stopped before it was ready.")

    def settled_log(self, after: str = "") -> str:
        """The log's end, without what an earlier one held. It travels through the daemon, and so lags an answer."""
        self._ended.wait(_SECONDS_FOR_THE_LOG)
        return self.log_tail.split(after[-_MARK_CHARACTERS:], 1)[-1] if after else self.log_tail

    def diagnose(self, text: str = "", after: str = "", ending: str = "") -> Diagnosis | None:
        """`text` is the body of an error, which outranks the log."""
        looks = (f"{self.settled_log(after)}\n{text}" for _ in range(_LOOKS_AT_THE_LOG))
        return next(
            filter(None, (self._diagnose(log=said, error=said, ending=ending) for said in looks)), None
        )

    def diagnose_refusal(self, status: int, headers: Mapping[str, str]) -> Diagnosis | None:
        return self._diagnose(ending=f"status {status}", headers=headers)

    def _diagnose(self, **seen: Any) -> Diagnosis | None:
        setting = setting_of("serving", self._spec)
        return diagnose(dataclasses.replace(setting, model_paths=self._model_paths, **seen))

    def stop(self) -> HostResult | None:
        """SIGTERM, then SIGKILL after the grace period. Return how it ended, if it had been healthy."""
        self._connections.close_idle()  # A server may wait for its callers to hang up.
        self._controls.events.put(Ending.STOPPED)
        with suppress(StartError, AbortedError):
            return self.wait().host
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.abort()

    def _give_up(self) -> None:
        self._controls.abort()

    def _describe_running(self) -> dict[str, Any]:
        return {"Running": True}

    def _connect(self, seconds: float) -> socket.socket:
        if self._attempt is None or self._attempt.door is None:
            raise ConnectionRefusedError
        return self._attempt.door.connect(seconds)

    def _work(self) -> ServerEnding:
        try:
            with disk_errors(self._workspace), closing(self._connections):
                self._attempt = Attempt(self._with_model(), self._workspace, self._log, self._controls)
                return run_attempt(self._attempt, self._conclude, on_start=lambda: start_thread(self._watch))
        except AbortedError:
            if self._fault:
                raise StartError(self._fault, self.log_tail) from None
            raise
        finally:
            self._ended.set()
            self._settled.set()

    def _with_model(self) -> RunSpec:
        folders = {MODEL_FOLDER: self._workspace.folder("no-model")}
        for number, source in enumerate(self._sources):
            folder = folders[source.target] = self._workspace.path / f"model-{number}"
            paths = lay_out(source, folder, self._spec.storage, self._controls.raise_if_aborted)
            if source.target == MODEL_FOLDER:
                self._model_paths = paths
        return dataclasses.replace(self._spec, read_only=folders)

    def _watch(self) -> None:
        assert self._attempt is not None
        try:
            watch = HealthWatch(self._connections, self._attempt.hosts[0].container or "", self._ended)
            self._fault = watch.wait(self._start_seconds, self.diagnose, self._on_wait)
        except BaseException as error:
            self._controls.events.put(error)
            return
        if self._fault:
            self._controls.abort()
        else:
            self.ready = True
            self._settled.set()

    def _log_the_wait(self, so_far: Diagnosis) -> None:
        if on_log := self._spec.options.on_log:
            on_log("traingate", [f"{so_far.problem} Waiting for up to {self._start_seconds:g} s in all."])

    def _conclude(self, attempt: Attempt) -> ServerEnding:
        self._ended.set()
        ending = ServerEnding(attempt.hosts[0].result(), attempt.ending is Ending.STOPPED)
        if not self.ready and not ending.asked:
            raise StartError(self._why_it_exited(ending.host), self.log_tail)
        return ending

    def _why_it_exited(self, host: HostResult) -> Diagnosis:
        try:
            trace_start(self._spec.image, "serve")
        except StartFault as fault:
            if host.start_error or host.exit_code in (1, 2, 126, 127, 255):
                return Diagnosis("cannot-start", fault.problem, fault.remedy)
        if host.start_error:
            return Diagnosis(
                "cannot-start", f"`serve` cannot start: {host.start_error}", "Correct the image."
            )
        symptom = f"`serve` ended with {host.ending} before /ping had passed."
        remedy = (
            "Its log tells why." if host.exit_code else "Keep the server in the foreground, as with `exec`."
        )
        return explained(Diagnosis("exited", symptom, remedy), self.diagnose(ending=host.ending))


def _plan(
    model: Mapping[str, Any],
    options: JobOptions,
    instance_type: str,
    host: str,
    environment: Mapping[str, str],
) -> RunSpec:
    validate_model(model)
    # The hosts of a transform share their options, and each is a run of its own.
    options = dataclasses.replace(
        options, grace_seconds=min(options.grace_seconds, GRACE_SECONDS), start_delays={}, host_order=()
    )
    check_options(options, [host])
    container, isolated = container_of(model), bool(model.get("EnableNetworkIsolation"))
    image = resolve_image(container["Image"])
    check_architecture(image, instance_type, "The instance type")
    return RunSpec(
        image=image,
        command=[*image.entrypoint, "serve"],
        environment={
            **base_environment(options, isolated),
            "AWS_DEFAULT_REGION": region(),
            **container.get("Environment", {}),
            **environment,
        },
        hosts=[HostSpec(host, wants_gpus(instance_type, options))],
        options=options,
        storage=Storage(options.s3_client),
        isolated=isolated,
        hostname=container.get("ContainerHostname"),
        port=PORT,
    )
