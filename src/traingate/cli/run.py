"""traingate run"""

import argparse
import json
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

from traingate.errors import ExitStatus, UsageError
from traingate.jobs import JobOptions, JobResult, build_request, start_job
from traingate.jobs.names import Request
from traingate.jobs.request_file import read_request
from traingate.remote import service_options
from traingate.runner.logs import print_log
from traingate.text import without_commands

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
    parser.add_argument("--request", metavar="FILE", help="a CreateTrainingJob request, in place of IMAGE")
    parser.add_argument("--json", action="store_true", help="print the result as DescribeTrainingJob does")
    job = parser.add_argument_group("the job, with IMAGE")
    for flag, details in _JOB_FLAGS.items():
        job.add_argument(flag, **details)
    add = parser.add_argument_group("the local runner").add_argument
    add("--grace", metavar="SECONDS", type=float, default=120, help="from SIGTERM to SIGKILL (default: 120)")
    add("--no-init", action="store_true", help="make the image's own program PID 1")
    add("--shm-size", metavar="SIZE", type=_size, help="of /dev/shm, such as 2g (default: half the memory)")
    add("--memory", metavar="SIZE", type=_size, help="each host's memory limit")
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
    service = service_options.backend_from(arguments)
    request, options = _request(arguments), _options(arguments)
    result = (service.start_job if service else start_job)(request, options).wait()
    print(_summary(result), file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(result.describe(), indent=2, default=datetime.isoformat))
    return ExitStatus.GOOD if result.succeeded else ExitStatus.FAILED


def _request(arguments: argparse.Namespace) -> Request:
    if arguments.request is not None:
        given = [flag for flag in _JOB_FLAGS if getattr(arguments, flag[2:].replace("-", "_")) is not None]
        if extra := arguments.image or next(iter(given), None):
            raise UsageError(
                f"--request describes the whole job, so {extra} has no place.", "Put it in the request."
            )
        return read_request(arguments.request)
    if not arguments.image or not arguments.output:
        raise UsageError("There is no job to run.", "Give IMAGE and --output DIR, or --request FILE.")
    request = build_request(
        arguments.image,
        output=arguments.output,
        script=arguments.script,
        source_dir=arguments.source_dir,
        inputs=_pairs(arguments.input, "--input"),
        input_mode=arguments.input_mode or "File",
        hosts=1 if arguments.hosts is None else arguments.hosts,
        instance_type=arguments.instance_type or "local",
        environment=_pairs(arguments.env, "--env"),
        metrics=_pairs(arguments.metric, "--metric"),
        isolated=bool(arguments.isolated),
        max_seconds=arguments.max_seconds,
        checkpoints=arguments.checkpoints,
    )
    request["HyperParameters"] |= _pairs(arguments.hyperparameter, "--hyperparameter")
    return request


def _options(arguments: argparse.Namespace) -> JobOptions:
    try:
        delays = {host: float(text) for host, text in _pairs(arguments.start_delay, "--start-delay").items()}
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


def _pairs(items: list[str] | None, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items or ():
        name, equals, value = item.partition("=")
        if not name or not equals or (not value and flag == "--input"):
            raise UsageError(f"{flag} {item!r} lacks a name or a value.", f"Write it as {flag} NAME=VALUE.")
        if name in pairs:
            raise UsageError(f"{flag} {name} is given twice.", "Keep one of them.")
        pairs[name] = value
    return pairs


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([kmg])i?)?b?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; write it as 512m or 2g")
    return int(float(match[1]) * 1024 ** " kmg".index(match[2] or " "))


def _summary(result: JobResult) -> str:
    lines = [f"Metric {name}: {value:g}" for name, value in result.metrics.items()]
    if result.model_path or (result.succeeded and not result.model_uri.startswith("file://")):
        lines.append(f"Model: {result.model_path or result.model_uri}")
    if result.output_path:
        lines.append(f"Output: {result.output_path}")
    return "\n".join([result.explain(), *map(without_commands, lines)])
