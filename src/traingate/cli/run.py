"""traingate run"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from typing import Any

from traingate import jobs
from traingate.cli import job_flags
from traingate.cli.values import pairs_of
from traingate.errors import ExitStatus, UsageError
from traingate.jobs import JobResult, start_job
from traingate.jobs.names import Request
from traingate.jobs.request_file import kind_of, read_request
from traingate.remote import service_options
from traingate.runner.background import BackgroundJob
from traingate.text import some, without_commands

_POLICYS_OUTPUT = "traingate-output"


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
    job_flags.add_arguments(parser)
    service_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    with ExitStack() as scratch:
        if arguments.request is None:
            request = scratch.enter_context(job_flags.described_job(arguments, _output(arguments)))
        else:
            request = read_request(arguments.request)
        result = _start(arguments, request).wait()
    print(_summary(result), file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(result.describe(), indent=2, default=datetime.isoformat))
    return ExitStatus.GOOD if result.succeeded else ExitStatus.FAILED


def _start(arguments: argparse.Namespace, request: Request) -> BackgroundJob[Any]:
    service = service_options.backend_from(arguments)
    kind, options = kind_of(request), job_flags.options(arguments)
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
    given = job_flags.given(arguments)
    if kind == "transform" and arguments.model_request is None:
        given = [flag for flag in given if flag not in ("--env", "--isolated")]  # These describe its model.
    elif arguments.image or (kind == "transform" and arguments.model):
        given.insert(0, arguments.image or "--model")
    job_flags.refuse_beside_request(given)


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


def _output(arguments: argparse.Namespace) -> str:
    if not arguments.image:
        raise UsageError("There is no job to run.", "Give IMAGE and --output DIR, or --request FILE.")
    if not arguments.output and arguments.config is None:
        raise UsageError(
            "The job has nowhere to put its model.",
            "Add --output DIR, or --config FILE to run a policy's job.",
        )
    return str(arguments.output or _POLICYS_OUTPUT)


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
