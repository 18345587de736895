"""traingate run"""

import argparse
import json
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from traingate import jobs
from traingate.cli.values import pairs_of, size_in_bytes
from traingate.errors import ExitStatus, UsageError
from traingate.jobs import JobOptions, JobResult, build_request, start_job
from traingate.jobs.names import Request
from traingate.jobs.request_file import kind_of, read_request
from traingate.remote import service_options
from traingate.runner.background import BackgroundJob
from traingate.runner.logs import print_log
from traingate.text import some, without_commands

_JOB_FLAGS: dict[str, dict[str, Any]] = {
    "--output": {"metavar": "DIR", "help": "the folder, or s3:// prefix, for model.tar.gz and output.tar.gz"},
    "--script": {"metavar": "FILE", "help": "the script for a script-mode image to run"},
    "--source-dir": {"metavar": "DIR", "help": "submit this whole folder, which holds the script"},
    "--input": {"metavar": "NAME=PATH", "action": "append", "help": "a channel: a folder, a file or s3://"},
    "--input-mode": {"choices": ["File", "FastFile", "Pipe"], "help": "default: File"},
    "--hyperparameter": {"metavar": "KEY=VALUE", "action": "append", "help": "written to the job as typed"},
    "--env": {"metavar": "NAME=VALUE", "action": "append", "help": "an environment variable"},
    "--metric": {"metavar": "NAME=REGEX", "action": "append", "help": "a number to find in the log"},
    "--hosts": {"metavar": "N", "type": int, "help": "default: 1"},
    "--instance-type": {"metavar": "TYPE", "help": "local (default), local_gpu or an ml.* type"},
    "--checkpoints": {"metavar": "DIR", "help": "restore /opt/ml/checkpoints from here, and save it here"},
    "--max-seconds": {"metavar": "N", "type": int, "help": "stop the job after this long (default: one day)"},
    "--isolated": {
        "action": "store_const",
        "const": True,
        "help": "cut off everything but the job's own hosts",
    },
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="a local image")
    parser.add_argument(
        "--request",
        metavar="FILE",
        help="the JSON of CreateTrainingJob, CreateProcessingJob or CreateTransformJob",
    )
    parser.add_argument("--json", action="store_true", help="print the result as the service describes it")
    add = parser.add_argument_group("the model of a transform request").add_argument
    add("--model", metavar="PATH", help="with IMAGE: a model.tar.gz, a folder of the model's files, or s3://")
    add("--model-request", metavar="FILE", help="the JSON of CreateModel, in place of IMAGE and --model")
    job = parser.add_argument_group("the job, with IMAGE")
    for flag, details in _JOB_FLAGS.items():
        job.add_argument(flag, **details)
    add = parser.add_argument_group("the local runner").add_argument
    add("--grace", metavar="SECONDS", type=float, default=120, help="from SIGTERM to SIGKILL (default: 120)")
    add("--no-init", action="store_true", help="make the image's own program PID 1")
    add(
        "--shm-size",
        metavar="SIZE",
        type=size_in_bytes,
        help="of /dev/shm, such as 2g (default: half the memory)",
    )
    add("--memory", metavar="SIZE", type=size_in_bytes, help="each host's memory limit")
    add(
        "--gpus", action="store_const", const=True, help="ask Docker for the GPUs, whatever the instance type"
    )
    add("--start-delay", metavar="HOST=SECONDS", action="append", help="start a host late")
    add("--host-order", metavar="HOST,...", default="", help="start these hosts first, in this order")
    add("--interrupt-after", metavar="SECONDS", type=float, help="interrupt once as spot would, and restart")
    add("--pass-credentials", action="store_true", help="give your AWS credentials to the containers")
    add("--log-dir", metavar="DIR", type=Path, help="keep each host's whole log here")
    add("--quiet", action="store_true", help="do not print the log")
    service_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    result = _start(arguments).wait()
    print(_summary(result), file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(result.describe(), indent=2, default=datetime.isoformat))
    return ExitStatus.GOOD if result.succeeded else ExitStatus.FAILED


def _start(arguments: argparse.Namespace) -> BackgroundJob[Any]:
    service = service_options.backend_from(arguments)
    request = _from_flags(arguments) if arguments.request is None else read_request(arguments.request)
    kind, options = kind_of(request), _options(arguments)
    if arguments.request is not None:
        _refuse_flags(arguments, kind)
    if kind != "transform" and (arguments.model is not None or arguments.model_request is not None):
        raise UsageError(
            "--model and --model-request belong to a transform.", "Give its JSON with --request."
        )
    if kind == "training":
        return (service.start_job if service else start_job)(request, options)
    if service:
        raise UsageError(
            f"Only training jobs are sent to SageMaker, and this is a {kind} job.", "Run it here."
        )
    if kind == "processing":
        return jobs.start_processing_job(request, options)
    return jobs.start_transform_job(request, _model(arguments, request), options)


def _refuse_flags(arguments: argparse.Namespace, kind: str) -> None:
    given = [flag for flag in _JOB_FLAGS if getattr(arguments, flag[2:].replace("-", "_")) is not None]
    if kind == "transform" and arguments.model_request is None:
        given = [flag for flag in given if flag not in ("--env", "--isolated")]  # These describe its model.
    elif arguments.image or (kind == "transform" and arguments.model):
        given.insert(0, arguments.image or "--model")
    if given:
        raise UsageError(
            f"--request describes the whole job, so {given[0]} has no place.", "Put it in the request."
        )


def _model(arguments: argparse.Namespace, request: Request) -> Request:
    if arguments.model_request is not None:
        return read_request(arguments.model_request, "create-model")
    if not arguments.image:
        raise UsageError(
            "A transform request gives only its model's name, and there is no account to look that up in.",
            "Add IMAGE --model PATH, or --model-request FILE with the JSON of CreateModel.",
        )
    name = request.get("ModelName")
    return jobs.model_request(
        arguments.image,
        model=arguments.model,
        environment=pairs_of(arguments.env, "--env"),
        isolated=bool(arguments.isolated),
        name=name if isinstance(name, str) else None,
    )


def _from_flags(arguments: argparse.Namespace) -> Request:
    if not arguments.image or not arguments.output:
        raise UsageError("There is no job to run.", "Give IMAGE and --output DIR, or --request FILE.")
    request = build_request(
        arguments.image,
        output=arguments.output,
        script=arguments.script,
        source_dir=arguments.source_dir,
        inputs=pairs_of(arguments.input, "--input"),
        input_mode=arguments.input_mode or "File",
        hosts=1 if arguments.hosts is None else arguments.hosts,
        instance_type=arguments.instance_type or "local",
        environment=pairs_of(arguments.env, "--env"),
        metrics=pairs_of(arguments.metric, "--metric"),
        isolated=bool(arguments.isolated),
        max_seconds=arguments.max_seconds,
        checkpoints=arguments.checkpoints,
    )
    request["HyperParameters"] |= pairs_of(arguments.hyperparameter, "--hyperparameter")
    return request


def _options(arguments: argparse.Namespace) -> JobOptions:
    try:
        delays = {
            host: float(text) for host, text in pairs_of(arguments.start_delay, "--start-delay").items()
        }
    except ValueError as error:
        raise UsageError(f"--start-delay: {error}.", "Write it as algo-2=5.") from error
    return JobOptions(
        init=not arguments.no_init,
        grace_seconds=arguments.grace,
        shm_bytes=arguments.shm_size,
        memory_bytes=arguments.memory,
        gpus=arguments.gpus,
        start_delays=delays,
        host_order=arguments.host_order.replace(",", " ").split(),
        interrupt_after_seconds=arguments.interrupt_after,
        pass_credentials=arguments.pass_credentials,
        on_log=None if arguments.quiet else print_log,
        log_dir=arguments.log_dir,
    )


def _summary(result: "JobResult | jobs.ProcessingResult | jobs.TransformResult") -> str:
    return "\n".join([result.explain(), *map(without_commands, _results(result))])


def _results(result: "JobResult | jobs.ProcessingResult | jobs.TransformResult") -> Iterator[str]:
    if isinstance(result, JobResult):
        yield from (f"Metric {name}: {value:g}" for name, value in result.metrics.items())
        if result.model_path or (result.succeeded and not result.model_uri.startswith("file://")):
            yield f"Model: {result.model_path or result.model_uri}"
        if result.output_path:
            yield f"Output: {result.output_path}"
    elif isinstance(result, jobs.ProcessingResult):
        yield from (f"Output {name}: {uri.removeprefix('file://')}" for name, uri in result.outputs.items())
    elif result.outputs:
        yield f"Output: {some([uri.removeprefix('file://') for uri in result.outputs])}"
