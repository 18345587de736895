"""Point out what a finished job's status does not show."""

from collections.abc import Iterator

from traingate.jobs.result import JobResult
from traingate.jobs.training.plan import Plan
from traingate.jobs.training.request import PROGRAM, hyperparameter


def advise(plan: Plan, result: JobResult, *, saved: bool) -> Iterator[str]:
    yield from _about_hosts(plan, result)
    yield from _about_channels(plan)
    yield from _about_the_model(plan, completed=result.succeeded, saved=saved)
    yield from _about_metrics(result)


def _about_hosts(plan: Plan, result: JobResult) -> Iterator[str]:
    hosts = result.hosts
    if any(host.exit_code in (126, 127) for host in hosts) and (fault := _start_fault(plan)):
        yield fault
    elif plan.spec.command[1:] and result.culprit:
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


def _start_fault(plan: Plan) -> str | None:
    from traingate.images.start.trace import StartFault, trace_start

    if plan.spec.command != [*plan.spec.image.entrypoint, "train"]:
        return None
    try:
        trace_start(plan.spec.image)
    except StartFault as fault:
        return f"{fault.problem} {fault.remedy}"
    return None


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
            if model_dir not in ("", "/opt/ml/model")
            else ""
        )
        yield f"There is no model: the job saved nothing in /opt/ml/model (SM_MODEL_DIR).{elsewhere}"
    cut_off = plan.spec.isolated or not plan.spec.options.pass_credentials
    if not completed and model_dir.startswith("s3://") and cut_off:
        cause = "network isolation" if plan.spec.isolated else "a job without credentials"
        yield (
            f"model_dir is {model_dir}, which {cause} keeps out of reach. "
            "If the script or its toolkit uses it, set model_dir to /opt/ml/model or False."
        )


def _about_metrics(result: JobResult) -> Iterator[str]:
    for name, points in result.metric_history.items():
        if name in result.abandoned_metrics:
            yield f"The regex of the metric {name} backtracks too much, and was given up. Simplify it."
        elif (text := result.non_numeric_metrics.get(name)) is not None:
            yield f"The regex of the metric {name} captured {text!r}, which is not a number."
        elif result.succeeded and not points:
            yield f"The metric {name} never appeared. Its regex must match a line and capture a number in (...)."
