"""Read the service's last description of a job as a JobResult, saying what it does not tell."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from traingate.causes.diagnosis import Diagnosis
from traingate.causes.failure import Failure, Input
from traingate.causes.of_runs import diagnose_host
from traingate.container_paths import DATA_FOLDER
from traingate.errors import TraingateError
from traingate.images.identity import resolve_image
from traingate.jobs.result import JobResult
from traingate.jobs.training.failure import with_request
from traingate.jobs.training.outputs import Delivery
from traingate.jobs.training.plan import start_command
from traingate.runner.logs import JobLog
from traingate.runner.results import HostResult, MetricPoint, last_log_lines
from traingate.runner.storage import local_path

_NEVER_REPORTED = frozenset(
    {
        *("command", "clashes", "interrupted_attempts", "out_of_memory", "aborted"),
        *("killed_after_grace", "start_error", "failure_text", "wrote_success_file", "channels_read"),
    }
)


class ServiceHost(HostResult):
    @property
    def ending(self) -> str:
        return "the service gives no exit code" if self.exit_code is None else super().ending


@dataclass(frozen=True, kw_only=True, repr=False)
class ServiceResult(JobResult):
    description: Mapping[str, Any]

    def describe(self) -> dict[str, Any]:
        """The service's own answer, except that the model is where we have put it."""
        return copy.deepcopy(dict(self.description)) | {
            "ModelArtifacts": {"S3ModelArtifacts": self.model_uri}
        }

    def _more_lines(self) -> list[str]:
        """Nothing says which host is to blame, so show the end of each one's log."""
        hosts = self.hosts if self.status == "Failed" else ()
        return [f"  {host.name} | {line}" for host in hosts for line in last_log_lines(host)]


def read_result(
    request: Mapping[str, Any],
    description: Mapping[str, Any],
    image_id: str,
    hosts: Sequence[str],
    log: JobLog,
    model: Delivery,
    output: Delivery,
    running_time: tuple[datetime, datetime],
) -> ServiceResult:
    completed = description["TrainingJobStatus"] == "Completed"
    started, ended = running_time
    hosts = hosts[: description.get("ResourceConfig", {}).get("SelectedInstanceCount")]
    history = {name: sorted(points, key=lambda p: p.time) for name, points in log.metrics.history.items()}
    for final in description.get("FinalMetricDataList", ()):
        # The last lines can reach CloudWatch later than we wait for them.
        if history.get(final["MetricName"]) == []:
            history[final["MetricName"]] = [MetricPoint(final["Value"], ended, hosts[0])]
    interruptions = [
        s for s in description.get("SecondaryStatusTransitions", ()) if s["Status"] == "Interrupted"
    ]
    looked = local_path(model.uri) is not None
    no_model = (
        ["There is no model: the job left none on S3."] if completed and looked and not model.saved else []
    )
    results = tuple(
        ServiceHost(name=host, exit_code=0 if completed else None, log_tail=log.tail(host)) for host in hosts
    )
    failed = description["TrainingJobStatus"] == "Failed"
    diagnosis = _diagnose(request, image_id, results) if failed else None
    return ServiceResult(
        name=description["TrainingJobName"],
        request=request,
        description=description,
        image_id=image_id,
        status=description["TrainingJobStatus"],
        secondary_status=description["SecondaryStatus"],
        failure_reason=description.get("FailureReason"),
        started=started,
        ended=ended,
        hosts=results,
        diagnosis=diagnosis,
        interruption_times=tuple(step["StartTime"].astimezone(UTC) for step in interruptions),
        model_uri=model.uri,
        model_path=model.path,
        output_path=output.path,
        metric_history={name: tuple(points) for name, points in history.items()},
        non_numeric_metrics=log.metrics.non_numeric,
        abandoned_metrics=tuple(log.metrics.too_slow),
        warnings=(*([str(diagnosis)] if diagnosis else []), *no_model, *model.warnings, *output.warnings),
        unknown=_NEVER_REPORTED if completed else _NEVER_REPORTED | {"exit_code"},
    )


def _diagnose(request: Mapping[str, Any], image_id: str, hosts: Sequence[HostResult]) -> Diagnosis | None:
    isolated, mode = (
        bool(request.get("EnableNetworkIsolation")),
        request["AlgorithmSpecification"]["TrainingInputMode"],
    )
    channels = {
        each["ChannelName"]: each.get("InputMode", mode) for each in request.get("InputDataConfig", ())
    }
    image = None
    with suppress(TraingateError):  # It may be in a registry alone.
        image = resolve_image(image_id)
    setting = Failure(
        kind="training",
        image=image,
        command=start_command(request, image) if image else (),
        isolated=isolated,
        offline=isolated,
        has_credentials=not isolated,
        has_gpu=True,  # As far as is known here.
        inputs=[Input(name, f"{DATA_FOLDER}/{name}", mode == "Pipe") for name, mode in channels.items()],
    )
    return next(filter(None, (diagnose_host(with_request(setting, request), host) for host in hosts)), None)
