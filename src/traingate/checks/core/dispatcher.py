"""The one place where the gate starts jobs: a few at a time, each on record, here or on the service."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from traingate.checks.core.pool import Pool, current_trace
from traingate.checks.core.slots import Slots, slots_that_fit
from traingate.checks.core.whole_logs import WholeLogs
from traingate.errors import UndecidedError
from traingate.jobs.result import JobResult
from traingate.machine import usable_cores
from traingate.runner.options import JobOptions
from traingate.verdict.progress import JobFinished, JobStarted
from traingate.verdict.records import JobRecord

LOG_CHARACTERS = 20_000


class RunningJob(Protocol):
    def wait(self) -> JobResult: ...
    def wait_for_log(self, pattern: str, timeout: float, /) -> bool: ...
    def stop(self) -> None: ...
    def abort(self) -> None: ...


class Service(Protocol):
    """Where jobs run instead of in the local Docker."""

    @property
    def has_gpu(self) -> bool: ...
    def start_job(self, request: dict[str, Any], options: JobOptions, /) -> RunningJob: ...


class Dispatcher:
    def __init__(self, pool: Pool, service: Service | None = None, logs: WholeLogs | None = None) -> None:
        self.service, self.logs = service, logs
        self.archives: dict[str, list[Path]] = {}
        self.records: list[JobRecord] = []
        self._pool = pool
        self._slots = Slots(slots_that_fit(), usable_cores())

    @contextmanager
    def slot(self, *, brief: bool = False, cores: int = 1) -> Iterator[None]:
        """Hold this while a container runs. Do not wait for other shared work meanwhile."""
        with self._slots.take(brief=brief, cores=cores):
            if self._pool.closing.is_set():
                raise UndecidedError("The run was stopped.")
            yield

    def run(
        self,
        name: str,
        request: dict[str, Any],
        options: JobOptions,
        *,
        steer: Callable[[RunningJob], object] | None = None,
        baseline: bool = False,
        brief: bool = False,
    ) -> JobResult:
        """`steer` acts on the job while it runs. A `brief` job takes a second or two, and gives way to others."""
        only_waits = self.service or options.start_delays
        with self.slot(brief=brief, cores=0 if only_waits else request["ResourceConfig"]["InstanceCount"]):
            job = self._start(request, self.recording(name, options))
            try:
                self._pool.announce(JobStarted(name))
                if steer:
                    steer(job)
                result = job.wait()
            except BaseException:
                job.abort()
                raise
        record = _record(name, result, baseline)
        self.records.append(record)
        self.archives[name] = list(filter(None, [result.model_path, result.output_path]))
        current_trace().jobs[name] = None
        self._pool.announce(JobFinished(record))
        return result

    def recording(self, name: str, options: JobOptions) -> JobOptions:
        return self.logs.recording(name, options) if self.logs else options

    def _start(self, request: dict[str, Any], options: JobOptions) -> RunningJob:
        if self.service:
            return self.service.start_job(request, options)
        from traingate.jobs import start_job

        return start_job(request, options)


def _record(name: str, result: JobResult, baseline: bool) -> JobRecord:
    curves: Mapping[str, tuple[tuple[float, float], ...]] = {
        metric: tuple(
            (round((point.time - result.started).total_seconds(), 3), point.value)
            for point in points
            if math.isfinite(point.value)
        )
        for metric, points in result.metric_history.items()
    }
    share = LOG_CHARACTERS // max(len(result.hosts), 1)
    lines = (f"{host.name} | {line}" for host in result.hosts for line in host.log_tail[-share:].splitlines())
    return JobRecord(
        name=name,
        status=result.secondary_status,
        started=result.started,
        ended=result.ended,
        hosts=len(result.hosts),
        baseline=baseline,
        failure_reason=result.failure_reason or "",
        logs="\n".join(lines),
        metrics={metric: curve for metric, curve in curves.items() if curve},
    )
