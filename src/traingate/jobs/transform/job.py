"""Start a batch transform job, and watch or stop it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from traingate.daemon.workspace import Workspace
from traingate.jobs.hosting.server import Server
from traingate.jobs.transform.execution import Execution
from traingate.jobs.transform.parameters import batch_variables
from traingate.jobs.transform.plan import Plan, plan_transform
from traingate.jobs.transform.result import TransformResult, describe_running
from traingate.runner.background import BackgroundJob
from traingate.runner.logs import JobLog
from traingate.runner.options import JobOptions


class TransformJob(BackgroundJob[TransformResult]):
    """A batch transform job that runs in the background. `start_transform_job` makes one."""

    def __init__(self, plan: Plan, servers: Mapping[str, Server], workspace: Workspace, log: JobLog) -> None:
        self._request = plan.request
        self._execution = Execution(plan, servers, workspace)
        super().__init__(plan.request["TransformJobName"], workspace, log)

    def stop(self) -> None:
        """Send no more requests, and send SIGTERM to the servers, as StopTransformJob does.

        Finished objects keep their .out.
        """
        self._execution.stop()

    def _work(self) -> TransformResult:
        return self._execution.run()

    def _give_up(self) -> None:
        self._execution.abort()

    def _describe_running(self) -> dict[str, Any]:
        status = "Stopping" if self._execution.halted.is_set() else "InProgress"
        return describe_running(self._request, self._execution.started, status)


def start_transform_job(
    request: Mapping[str, Any], model: Mapping[str, Any], options: JobOptions | None = None
) -> TransformJob:
    """Check a CreateTransformJob and a CreateModel request as the service would, then run in the background."""
    options = options or JobOptions()
    plan = plan_transform(request, model, options)
    log = JobLog(JobOptions(on_log=options.on_log))

    def pass_on(host: str, lines: list[str]) -> None:
        log.follow(host, [("\n".join([*lines, ""]).encode(errors="replace"), None)])

    with ExitStack() as unless_started:
        workspace = unless_started.enter_context(Workspace())
        plan.outputs.note_destination(workspace)
        servers = {
            host: unless_started.enter_context(
                Server(
                    model,
                    name=plan.request["TransformJobName"],
                    options=replace(options, on_log=pass_on),
                    instance_type=plan.request["TransformResources"]["InstanceType"],
                    host=host,
                    environment={**plan.request.get("Environment", {}), **batch_variables(plan.request)},
                )
            )
            for host in plan.shares
        }
        job = TransformJob(plan, servers, workspace, log)
        unless_started.pop_all()
    return job
