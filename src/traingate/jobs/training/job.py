"""Start a training job, and watch, stop or interrupt it."""

from collections.abc import Mapping
from typing import Any

from traingate.daemon.workspace import Workspace
from traingate.jobs.names import Request
from traingate.jobs.result import JobResult
from traingate.jobs.training.describe import describe_running
from traingate.jobs.training.execution import Execution
from traingate.jobs.training.outputs import note_destinations
from traingate.jobs.training.overlap import refuse_overlap
from traingate.jobs.training.plan import Plan, plan_job
from traingate.jobs.training.request import with_defaults
from traingate.runner.attempt import Controls, Ending
from traingate.runner.background import BackgroundJob
from traingate.runner.logs import JobLog, log_paths
from traingate.runner.options import JobOptions


class TrainingJob(BackgroundJob[JobResult]):
    """A training job that runs in the background. `start_job` makes one."""

    def __init__(self, request: Request, plan: Plan) -> None:
        log = JobLog(plan.spec.options, request["AlgorithmSpecification"].get("MetricDefinitions", ()))
        self._request, self._controls, self._stopping = request, Controls(), False
        self._execution = Execution(request, plan, log, self._controls)
        super().__init__(request["TrainingJobName"], plan.workspace, log)

    def stop(self) -> None:
        """Send SIGTERM now and SIGKILL after the grace period, as StopTrainingJob does.

        What is saved by then is kept.
        """
        self._stopping = True
        self._controls.events.put(Ending.STOPPED)

    def interrupt(self) -> None:
        """Stop the hosts as the loss of a spot instance would, and start over from the checkpoints."""
        self._controls.events.put(Ending.INTERRUPTED)

    def _work(self) -> JobResult:
        return self._execution.run()

    def _give_up(self) -> None:
        self._controls.abort()

    def _describe_running(self) -> dict[str, Any]:
        return describe_running(self._request, self._execution.started, stopping=self._stopping)


def checked_plan(request: Request, options: JobOptions, workspace: Workspace) -> Plan:
    plan = plan_job(request, options, workspace)
    inputs = ((channel.name, uri) for channel in plan.spec.channels for uri in channel.uris())
    refuse_overlap(request, inputs, log_paths(options, len(plan.spec.hosts)))
    note_destinations(request, workspace)
    return plan


def start_job(request: Mapping[str, Any], options: JobOptions | None = None) -> TrainingJob:
    """Check a CreateTrainingJob request as the service would, then run it in the background."""
    filled = with_defaults(request)
    workspace = Workspace()
    try:
        return TrainingJob(filled, checked_plan(filled, options or JobOptions(), workspace))
    except BaseException:
        workspace.close()
        raise


def run_job(request: Mapping[str, Any], options: JobOptions | None = None) -> JobResult:
    """Run a CreateTrainingJob request to its end. A job that fails returns a result too, and does not raise."""
    return start_job(request, options).wait()
