"""What the adapters for both SDK releases do alike."""

import dataclasses
import sys
from typing import Any

from traingate.jobs import JobOptions
from traingate.jobs.names import LOCAL_ACCOUNT
from traingate.runner.logs import print_log
from traingate.text import without_commands


def role_arn(role: str) -> str:
    """No role is assumed locally, so a bare name needs no look-up in IAM."""
    return role if role.startswith("arn:") else f"arn:aws:iam::{LOCAL_ACCOUNT}:role/{role}"


def with_printed_logs(options: JobOptions) -> JobOptions:
    """The SDK prints a job's log to stdout."""
    if options.on_log is not None:
        return options
    return dataclasses.replace(options, on_log=lambda host, lines: print_log(host, lines, sys.stdout))


def print_warnings(result: Any) -> None:
    """`result` is that of a job of any kind."""
    ending = getattr(result, "secondary_status", result.status)
    stopped = [f"The job ended as {ending}."] if result.status == "Stopped" else []
    for warning in (*stopped, *result.warnings):
        warn(warning)


def warn(warning: str) -> None:
    print(f"traingate: warning: {without_commands(warning)}", file=sys.stderr)
