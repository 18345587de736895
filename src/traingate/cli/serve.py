"""traingate serve"""

import argparse
import sys
from pathlib import Path

from traingate.cli.values import pairs_of, size_in_bytes
from traingate.errors import ExitStatus, TraingateError, UsageError
from traingate.files import read_limited
from traingate.jobs import Endpoint, JobOptions, StartError, model_request, start_endpoint
from traingate.jobs.hosting.front import Front
from traingate.runner.logs import print_log
from traingate.text import without_commands

_DEFAULT_PORT = 8080


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("image", metavar="IMAGE", help="a local image that takes the argument `serve`")
    add("--model", metavar="PATH", help="a model.tar.gz, a folder of the model's files, or s3://")
    add("--port", metavar="N", type=int, help="listen on this port of 127.0.0.1 (default: 8080; 0: any)")
    add(
        "--send", metavar="FILE", type=Path, help="send this one request (-: stdin), print the answer and end"
    )
    add("--content-type", metavar="TYPE", help="the type of what --send sends")
    add("--accept", metavar="TYPE", help="the type of answer that --send asks for")
    add("--env", metavar="NAME=VALUE", action="append", help="an environment variable")
    add("--isolated", action="store_true", help="cut the container off from everything but requests")
    add("--start-seconds", metavar="N", type=float, help="the time to pass /ping (default: 480)")
    add("--max-payload", metavar="SIZE", type=size_in_bytes, help="of a request or an answer (default: 6m)")
    add("--memory", metavar="SIZE", type=size_in_bytes, help="the container's memory limit")
    add("--no-init", action="store_true", help="make the image's own program PID 1")
    add("--gpus", action="store_true", help="ask Docker for the GPUs")
    add("--pass-credentials", action="store_true", help="give your AWS credentials to the container")
    add("--quiet", action="store_true", help="do not print the log")


def run(arguments: argparse.Namespace) -> int:
    options = JobOptions(
        init=not arguments.no_init,
        gpus=arguments.gpus,
        memory_bytes=arguments.memory,
        pass_credentials=arguments.pass_credentials,
        on_log=None if arguments.quiet else print_log,
        max_payload_bytes=JobOptions.max_payload_bytes
        if arguments.max_payload is None
        else arguments.max_payload,
    )
    try:
        return _send_one(arguments, options) if arguments.send else _keep_serving(arguments, options)
    except StartError as error:
        # Unless it was kept quiet, the log is on the screen already.
        raise (error if arguments.quiet else TraingateError(error.problem, error.remedy)) from None


def _start(arguments: argparse.Namespace, options: JobOptions) -> Endpoint:
    environment = pairs_of(arguments.env, "--env")
    model = model_request(
        arguments.image, model=arguments.model, environment=environment, isolated=arguments.isolated
    )
    return start_endpoint(model, options=options, start_seconds=arguments.start_seconds)


def _send_one(arguments: argparse.Namespace, options: JobOptions) -> int:
    if arguments.port is not None:
        raise UsageError("--send asks once and ends, so --port has no place.", "Drop one of them.")
    remedy = "Name a file that holds one request, no larger than --max-payload."
    path = Path("/dev/stdin") if arguments.send == Path("-") else arguments.send
    body = read_limited(path, options.max_payload_bytes, f"the request {arguments.send}", remedy)
    with _start(arguments, options) as endpoint:
        answer = endpoint.invoke(body, content_type=arguments.content_type, accept=arguments.accept)
    if sys.stdout.isatty():
        print(without_commands(answer.text.replace("\r\n", "\n").removesuffix("\n")))
    else:
        sys.stdout.buffer.write(answer.body)
    return ExitStatus.GOOD


def _keep_serving(arguments: argparse.Namespace, options: JobOptions) -> int:
    if arguments.content_type or arguments.accept:
        raise UsageError("--content-type and --accept describe what --send sends.", "Add --send FILE.")
    port = _DEFAULT_PORT if arguments.port is None else arguments.port
    with Front(port, options.max_payload_bytes) as front, _start(arguments, options) as endpoint:
        endpoint.wait_until_ready()
        front.endpoint, front.timeout = endpoint, 0.5
        print(
            f"Serving at http://127.0.0.1:{front.server_address[1]}/invocations (Ctrl-C ends it)", flush=True
        )
        try:
            while not (failure := endpoint.describe().get("FailureReason")):
                front.handle_request()
        except KeyboardInterrupt:
            print("traingate: the server has been sent SIGTERM, and has 30 s to end.", file=sys.stderr)
            endpoint.delete()
            raise
        found = endpoint.diagnose()
        raise TraingateError(
            f"{failure} {found.problem}" if found else failure, found.remedy if found else ""
        )
