"""Take a plan through its attempts to a result."""

from dataclasses import replace
from datetime import UTC, datetime

from traingate.causes.diagnosis import Diagnosis
from traingate.container_paths import MODEL_FOLDER, OUTPUT_DATA_FOLDER, OUTPUT_FOLDER
from traingate.errors import InfrastructureError, TraingateError
from traingate.jobs.names import Request
from traingate.jobs.result import HostResult, JobResult
from traingate.jobs.training.advice import advise
from traingate.jobs.training.outputs import OutputWriter, fate_of_earlier_model
from traingate.jobs.training.plan import Plan
from traingate.runner.attempt import Attempt, Controls, Ending
from traingate.runner.host import HostRun
from traingate.runner.logs import JobLog
from traingate.runner.run import disk_errors, run_attempt

FAILURE_CHARACTERS = 1024


class Execution:
    def __init__(self, request: Request, plan: Plan, log: JobLog, controls: Controls) -> None:
        self.started = datetime.now(UTC)
        self._request, self._plan, self._log, self._controls = request, plan, log, controls
        self._interrupted: list[tuple[HostResult, ...]] = []
        self._interruption_times: list[datetime] = []
        self._seconds_left: float = request["StoppingCondition"]["MaxRuntimeInSeconds"]
        self._reads: list[dict[str, bool]] = []
        self._notices: list[str] = []
        self._result: JobResult | None = None

    def run(self) -> JobResult:
        plan = self._plan
        with disk_errors(plan.workspace, "An earlier model.tar.gz is unchanged."):
            while self._result is None:
                number = len(self._interrupted)
                run_attempt(
                    Attempt(plan.spec, plan.workspace, self._log, self._controls, number),
                    self._conclude,
                    time_limit=self._seconds_left,
                    interrupt_after=None if number else plan.spec.options.interrupt_after_seconds,
                )
            return self._result

    def _sync(self, attempt: Attempt) -> TraingateError | None:
        """Store the last checkpoints. The error is returned, so that it need not cost the model too."""
        try:
            attempt.sync()
        except TraingateError as error:
            return error
        except OSError as error:
            return InfrastructureError(
                f"The job's checkpoints or TensorBoard files could not be stored: {error}.",
                "Check the space and permissions of their folder.",
            )
        self._notices += attempt.link_notices
        return None

    def _conclude(self, attempt: Attempt) -> None:
        sync_error = self._sync(attempt)
        hosts = tuple(_host_result(host) for host in attempt.hosts_by_number)
        self._seconds_left -= attempt.seconds
        self._reads.append(attempt.channels_read)
        if attempt.ending is Ending.INTERRUPTED:
            if sync_error:
                raise sync_error
            self._interrupted.append(hosts)
            self._interruption_times.append(datetime.now(UTC))
            return
        for host in attempt.hosts:
            host.layout.discard_channels()
        plan, metrics = self._plan, self._log.metrics
        failed = attempt.ending is Ending.FAILED
        writer = OutputWriter(
            self._request, plan.spec.storage, plan.workspace.path, self._controls.raise_if_aborted
        )
        status = attempt.ending.status
        earlier = fate_of_earlier_model(status, doubtful=any(host.hid_failure for host in hosts))
        model = writer.deliver("model", attempt.folders(MODEL_FOLDER), earlier)
        packed = OUTPUT_FOLDER if plan.spec.options.stock_output_layout else OUTPUT_DATA_FOLDER
        output = writer.deliver("output", attempt.folders(packed))
        if sync_error:
            saved = (
                f"\nThe job ended as {status}, and its model is in {model.path or model.uri}." * model.saved
            )
            raise type(sync_error)(sync_error.problem, sync_error.remedy + saved) from sync_error
        result = JobResult(
            name=self._request["TrainingJobName"],
            request=self._request,
            image_id=plan.spec.image.id,
            status=status,
            secondary_status=attempt.ending.value,
            failure_reason=attempt.failure_reason(hosts) if failed else None,
            started=self.started,
            ended=datetime.now(UTC),
            command=tuple(plan.spec.command),
            hosts=hosts,
            diagnosis=self._diagnose(attempt.first_to_fail(hosts)) if failed else None,
            interrupted_attempts=tuple(self._interrupted),
            interruption_times=tuple(self._interruption_times),
            model_uri=model.uri,
            model_path=model.path,
            output_path=output.path,
            metric_history={name: tuple(points) for name, points in metrics.history.items()},
            non_numeric_metrics=metrics.non_numeric,
            abandoned_metrics=tuple(metrics.too_slow),
            channels_read=_read_in_any(self._reads),
            lone_parts=attempt.lone_parts if len(self._reads) == 1 else {},
            clashes=(*model.clashes, *output.clashes),
        )
        advice = advise(plan, result, saved=model.saved)
        self._result = replace(result, warnings=(*advice, *self._notices, *model.warnings, *output.warnings))

    def _diagnose(self, host: HostResult | None) -> Diagnosis | None:
        from traingate.jobs.training.failure import diagnose_training  # A job that succeeds need not wait.

        return diagnose_training(self._request, self._plan, host) if host else None


def _host_result(host: HostRun) -> HostResult:
    failure = host.layout.read(f"{OUTPUT_FOLDER}/failure", 4 * FAILURE_CHARACTERS)
    success = host.layout.place(f"{OUTPUT_FOLDER}/success")
    return replace(
        host.result(),
        failure_text=None if failure is None else failure.decode(errors="replace")[:FAILURE_CHARACTERS],
        wrote_success_file=bool(success and success.is_file()),
    )


def _read_in_any(attempts: list[dict[str, bool]]) -> dict[str, bool]:
    unread = {name: False for name in attempts[0] if all(name in reads for reads in attempts)}
    return unread | {name: True for reads in attempts for name in reads if reads[name]}
