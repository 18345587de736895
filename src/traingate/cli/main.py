"""Pick the command, and be the one place where errors become messages and exit statuses."""

import argparse
import errno
import importlib
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from traingate import __version__
from traingate.cli.interrupts import Interrupts
from traingate.daemon.variants import platforms
from traingate.errors import ExitStatus, TraingateError, UsageError
from traingate.text import without_commands

COMMANDS = {
    "build": "build a TensorFlow training image",
    "run": "run a training, processing or transform job as SageMaker would",
    "shell": "open a shell, or run one command, where a training job would start",
    "serve": "serve a model as a SageMaker endpoint would",
    "inspect": "verify what is inside a model.tar.gz",
    "export": "convert a Keras HDF5 model to a keras-js file",
    "golden": "record, replay or show models that later images must still run",
    "check": "decide whether an image may ship",
    "checks": "list the checks",
    "init": "write a policy for an image",
    "selftest": "prove the gate on a catalogue of broken and sound images",
    "verify": "say whether an image was approved under a key",
    "promote": "push an approved image to a registry",
    "doctor": "check that this machine can run jobs",
    "clean": "remove what killed runs left behind",
}
_ABOUT_ONE_PLATFORM = ("run", "shell", "serve", "check", "verify", "promote", "doctor")


def build_parser(load: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """Import only the commands in `load`, so that each starts without the others' libraries."""
    parser = argparse.ArgumentParser(
        prog="traingate", description="Will this image train on SageMaker, and may it ship?"
    )
    parser.add_argument("--version", action="version", version=f"traingate {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # Abbreviated flags would become promises that the next new flag breaks.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in load:
            module = importlib.import_module(f"traingate.cli.{name}")
            module.add_arguments(command)
            if name in _ABOUT_ONE_PLATFORM:
                command.add_argument(
                    "--platform",
                    choices=platforms.PLATFORMS,
                    help=f"which of the image's platforms is meant (default: ${platforms.VARIABLE}, or else "
                    f"{platforms.DEFAULT})",
                )
            command.set_defaults(run_command=module.run)
    return parser


def parse(words: list[str]) -> argparse.Namespace:
    parser = build_parser(load=words[:1])
    if words[:1] != ["shell"]:
        return parser.parse_args(words)
    # argparse has no place for words after `--` once a flag has followed the first positional one.
    end = words.index("--") if "--" in words else len(words)
    arguments, unknown = parser.parse_known_args(words[:end])
    if unknown:
        raise UsageError(
            f"`shell` does not take {' '.join(unknown)}.",
            "Put a command after `--`, as in `traingate shell IMAGE -- ls -l`. A terminal needs no flag.",
        )
    arguments.command += words[end + 1 :]
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_output()
    interrupts = Interrupts()
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            interrupts.command_over = True
    except KeyboardInterrupt:
        return _report("interrupted", ExitStatus.INTERRUPTED)
    except Exception as error:
        # A library that is cut short may raise something else in its turn.
        return _report("interrupted", ExitStatus.INTERRUPTED) if interrupts.received else _explain(error)
    finally:
        if argv is not None:  # Otherwise the process ends now, and its last clean-up needs the same shelter.
            interrupts.restore()


def _prepare_output() -> None:
    # Python makes no stream for a descriptor that the caller has closed, as with `>&-`.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _run(words: list[str]) -> int:
    try:
        arguments = parse(words)
    except SystemExit as ending:
        if ending.code and words[:1] == ["check"]:
            importlib.import_module("traingate.cli.check").after_bad_usage(words[1:])
        raise
    with platforms.wanting(getattr(arguments, "platform", None)):
        status = int(arguments.run_command(arguments))
    sys.stdout.flush()
    return status


def _explain(error: Exception) -> int:
    if isinstance(error, TraingateError):
        return _report(str(error), error.exit_status)
    if isinstance(error, BrokenPipeError):
        _silence(sys.stdout)
        return ExitStatus.UNDECIDED
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _report(f"{error}\nFree some disk space, then retry.", ExitStatus.UNDECIDED)
    if isinstance(error, OSError):
        return _report(f"{error}\nCheck the path and its permissions.", ExitStatus.USAGE)
    # Python's own status for a crash is 1, which here would read as a verdict on the image.
    traceback.print_exception(error)
    return _report("this is a bug in traingate; please report it.", ExitStatus.UNDECIDED)


def _report(message: str, status: ExitStatus) -> int:
    with suppress(OSError):  # The terminal has hung up, or the disk is full.
        print(without_commands(f"traingate: {message}"), file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            _silence(stream)
    return status


def _silence(stream: TextIO) -> None:
    """Python flushes the stream again as it ends, and would put a status of its own in place of ours."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
