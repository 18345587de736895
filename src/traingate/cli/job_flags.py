"""The flags with which `run` and `shell` describe a job."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from traingate.cli.values import pairs_of, size_in_bytes
from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError
from traingate.jobs import JobOptions, build_request
from traingate.jobs.names import Location, Request
from traingate.runner.logs import print_log

_JOB_FLAGS: dict[str, dict[str, Any]] = {
    "--config": {
        "metavar": "FILE",
        "type": Path,
        "help": "start from this policy's job; other flags add to it",
    },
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


def given(arguments: argparse.Namespace) -> list[str]:
    return [flag for flag in _JOB_FLAGS if getattr(arguments, flag[2:].replace("-", "_")) is not None]


def refuse_beside_request(words: list[str]) -> None:
    if words:
        raise UsageError(
            f"--request describes the whole job, so {words[0]} has no place.", "Put it in the request."
        )


@contextmanager
def described_job(arguments: argparse.Namespace, output: Location) -> Iterator[Request]:
    """Yield the request of IMAGE: the policy's if there is one, with what the flags add or replace."""
    flags: dict[str, Any] = {
        "output": output,
        "script": arguments.script,
        "source_dir": arguments.source_dir,
        "inputs": pairs_of(arguments.input, "--input"),
        "input_mode": arguments.input_mode,
        "hosts": arguments.hosts,
        "instance_type": arguments.instance_type,
        "environment": pairs_of(arguments.env, "--env"),
        "metrics": pairs_of(arguments.metric, "--metric"),
        "isolated": arguments.isolated,
        "max_seconds": arguments.max_seconds,
        "checkpoints": arguments.checkpoints,
    }
    settings = {name: value for name, value in flags.items() if value is not None}
    with ExitStack() as scratch:
        if arguments.config is None:
            request = build_request(arguments.image, **settings)
        else:
            from traingate.gate.run import load_policy
            from traingate.policy.job_request import policy_request

            policy = load_policy(arguments.config)
            if (
                policy.job.is_interruptible and arguments.checkpoints is None
            ):  # As in the gate, it starts afresh.
                settings["checkpoints"] = scratch.enter_context(Workspace()).folder("checkpoints")
            request = policy_request(policy, arguments.image, **settings)
        request["HyperParameters"] |= pairs_of(arguments.hyperparameter, "--hyperparameter")
        yield request


def options(arguments: argparse.Namespace) -> JobOptions:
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
