"""traingate shell"""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from traingate.cli import job_flags
from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError
from traingate.jobs.request_file import kind_of, read_request
from traingate.jobs.training.shell import open_shell
from traingate.policy.discovery import POLICY_NAME
from traingate.text import without_commands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s IMAGE [--config FILE] [run's flags] [-- COMMAND ...]"
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="a local image")
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="after `--`: run this, and no shell")
    parser.add_argument("--request", metavar="FILE", help="the JSON of CreateTrainingJob, in place of IMAGE")
    job_flags.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    def tell(sentence: str) -> None:
        if not arguments.quiet:
            print(without_commands(f"traingate: {sentence}"), file=sys.stderr, flush=True)

    with ExitStack() as stack:
        nowhere = stack.enter_context(Workspace()).path
        if arguments.request is not None:
            job_flags.refuse_beside_request([*filter(None, [arguments.image]), *job_flags.given(arguments)])
            request = read_request(arguments.request)
            if (kind := kind_of(request)) != "training":
                raise UsageError(
                    f"`shell` lays out training jobs, and this is a {kind} job.", "Use `traingate run`."
                )
        elif arguments.image:
            if not job_flags.given(arguments) and Path(POLICY_NAME).is_file():
                tell(f"{POLICY_NAME} is not used. For its job, add --config {POLICY_NAME}.")
            request = stack.enter_context(job_flags.described_job(arguments, arguments.output or nowhere))
        else:
            raise UsageError("There is no job to lay out.", "Give IMAGE, or --request FILE.")
        options = replace(job_flags.options(arguments), log_dir=None)
        return open_shell(request, options, arguments.command, keep=bool(arguments.output), tell=tell)
