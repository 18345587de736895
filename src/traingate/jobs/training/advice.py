"""Point out what a finished job's status does not show."""

from collections.abc import Iterator

from traingate.container_paths import MODEL_FOLDER
from traingate.jobs.result import JobResult
from traingate.jobs.training.plan import Plan
from traingate.jobs.training.request import PROGRAM, hyperparameter


def advise(plan: Plan, result: JobResult, *, saved: bool) -> Iterator[str]:
    if result.diagnosis:
        yield str(result.diagnosis)
    yield from _about_hosts(plan, result)
    yield from _about_channels(plan)
    yield from _about_the_model(plan, completed=result.succeeded, saved=saved)
    yield from _about_metrics(result)


def _about_hosts(plan: Plan, result: JobResult) -> Iterator[str]:
    hosts = result.hosts
    if plan.spec.command[1:] and result.culprit and not result.diagnosis:
        yield f"The container's command was {plan.spec.command}; hyperparameters are not passed as arguments to it."
    unmarked = all(host.skipped_success_file for host in hosts)
    if unmarked and (script := hyperparameter(plan.request, PROGRAM)):
        yield (
            f"{script} may not have run: a script-mode launcher writes /opt/ml/output/success, and this image did "
            "not. An image with its own algorithm ignores the script."
        )
    for host in hosts:
        if host.hid_failure:
            yield f"{host.name} exited 0, which SageMaker takes for success, but wrote a failure file."
        if host.killed_after_grace and not host.aborted:
            yield f"{host.name} was still running {plan.spec.options.grace_seconds:g} s after SIGTERM, and was killed."


def _about_channels(plan: Plan) -> Iterator[str]:
    for channel in plan.spec.channels:
        if not channel.samples:
            yield f"The channel {channel.name} is empty. SageMaker refuses an S3 prefix that has no objects."
        elif channel.sharded and len(channel.samples) < len(channel.receivers):
            yield f"The sharded channel {channel.name} has fewer objects than hosts, so some hosts got nothing."
        if channel.mode != "Pipe" and (channel.gzipped or channel.record_io):
            yield f"The channel {channel.name} asks for Gzip or RecordIO, which apply only in Pipe mode."


def _about_the_model(plan: Plan, *, completed: bool, saved: bool) -> Iterator[str]:
    model_dir = hyperparameter(plan.request, "model_dir") or ""
    if completed and not saved:
        elsewhere = (
            f" What goes to --model_dir ({model_dir}) is not packed."
            if model_dir not in ("", MODEL_FOLDER)
            else ""
        )
        yield f"There is no model: the job saved nothing in /opt/ml/model (SM_MODEL_DIR).{elsewhere}"


def _about_metrics(result: JobResult) -> Iterator[str]:
    for name, points in result.metric_history.items():
        if name in result.abandoned_metrics:
            yield f"The regex of the metric {name} backtracks too much, and was given up. Simplify it."
        elif (text := result.non_numeric_metrics.get(name)) is not None:
            yield f"The regex of the metric {name} captured {text!r}, which is not a number."
        elif result.succeeded and not points:
            yield f"The metric {name} never appeared. Its regex must match a line and capture a number in (...)."
