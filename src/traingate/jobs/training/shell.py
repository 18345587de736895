"""A shell, or one command, in the container that a training job would get."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from traingate.container_paths import CODE_FOLDER, MODEL_FOLDER, OUTPUT_DATA_FOLDER
from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError
from traingate.images.files import ImageFiles
from traingate.images.identity import Image
from traingate.images.start.activation import python_named
from traingate.images.start.trace import called_scripts, starts_launcher, trace_start
from traingate.jobs.result import ArchiveName
from traingate.jobs.training.job import checked_plan
from traingate.jobs.training.outputs import OutputWriter
from traingate.jobs.training.plan import Plan
from traingate.jobs.training.request import with_defaults
from traingate.runner.attached import AttachedAttempt
from traingate.runner.attempt import Attempt, Controls
from traingate.runner.logs import JobLog
from traingate.runner.options import JobOptions
from traingate.runner.run import disk_errors, run_attempt
from traingate.serialization.extraction import ExtractionError, extract_tar

# The toolkit is asked, so that these are the very variables that a script gets. `build --onto` keeps a copy in lib/.
_WITH_TOOLKITS_VARIABLES = """
import logging, os, signal, sys
try:
    logging.disable(logging.WARNING)
    sys.path.insert(0, "/opt/traingate/lib")
    from sagemaker_training import environment
    environment.validate_smddprun = environment.validate_smddpmprun = lambda: False
    variables = environment.Environment().to_env_vars()
    os.environ.update((name, value) for name, value in variables.items() if "=" not in name)
except Exception as error:
    sys.stderr.write("traingate: the SM_ variables are not set, as the toolkit failed: %r\\n" % error)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
try:
    os.execvp(sys.argv[1], sys.argv[1:])
except OSError as error:
    sys.stderr.write("traingate: cannot run %s: %s\\n" % (sys.argv[1], error.strerror))
    sys.exit(127)
"""


def open_shell(
    request: Mapping[str, Any],
    options: JobOptions,
    command: Sequence[str],
    *,
    keep: bool,
    tell: Callable[[str], None],
) -> int:
    """Return the command's exit status. With `keep`, what it saved goes to the request's output."""
    filled, controls = with_defaults(request), Controls()
    with Workspace() as workspace, disk_errors(workspace):
        plan = checked_plan(filled, options, workspace)
        image, archive = plan.spec.image, _code_to_unpack(plan)
        python = _launchers_python(image)
        wrapper = [python, "-c", _WITH_TOOLKITS_VARIABLES] if python else []
        spec = replace(
            plan.spec,
            command=[*wrapper, *_as_words(command, image)],
            hosts=plan.spec.hosts[:1],
            folders=[*plan.spec.folders, *([CODE_FOLDER] if archive else [])],
        )
        attempt = AttachedAttempt(spec, workspace, JobLog(options), controls)
        if archive and (folder := attempt.hosts[0].layout.place(CODE_FOLDER)):
            _unpack(archive, folder)
        for sentence in _introduction(plan, unpacked=bool(archive), has_variables=bool(python), keep=keep):
            tell(sentence)

        def conclude(attempt: Attempt) -> int:
            writer = OutputWriter(filled, spec.storage, workspace.path, controls.raise_if_aborted)
            for line in _delivered(writer, attempt) if keep else ():
                tell(line)
            return attempt.hosts[0].exit_code or 0

        return run_attempt(attempt, conclude)


def _code_to_unpack(plan: Plan) -> Path | None:
    """A launcher unpacks submitted code only where the image has none, and does not do so twice."""
    if plan.code_archive is None:
        return None
    with ImageFiles(plan.spec.image) as files:
        return None if files.walk(CODE_FOLDER, 1) else plan.code_archive


def _unpack(archive: Path, folder: Path) -> None:
    try:
        extract_tar(archive, folder)
    except ExtractionError as error:
        raise UsageError(
            f"The submitted code cannot be unpacked. {error}", "Pack it again, or submit its folder."
        ) from error
    for path in (folder, *folder.rglob("*")):  # The image's user may be any.
        if not path.is_symlink():
            path.chmod(0o777 if path.stat().st_mode & 0o100 else 0o666)


def _launchers_python(image: Image) -> str:
    if not starts_launcher(image):
        return ""
    return python_named([step for step in (*trace_start(image), *called_scripts(image)) if step.is_launcher])[
        0
    ]


def _as_words(command: Sequence[str], image: Image) -> Sequence[str]:
    """As with ssh, a command may come in one piece."""
    if len(command) == 1 and len(command[0].split()) > 1:
        return [_shell_of(image), "-c", command[0]]
    return command or [_shell_of(image)]


def _shell_of(image: Image) -> str:
    with ImageFiles(image) as files:
        for name in ("bash", "sh"):
            if files.which(name):
                return name
        if files.stat("/bin/sh"):
            return "/bin/sh"
    raise UsageError("The image has neither bash nor sh.", "Name a program that it has, after `--`.")


def _introduction(plan: Plan, *, unpacked: bool, has_variables: bool, keep: bool) -> Iterator[str]:
    yield f"The service would run: {shlex.join(plan.spec.command)}"
    if plan.spec.image.entrypoint:
        yield "The image's ENTRYPOINT has not run, so whatever it changes, such as PATH, is not changed yet."
    if channels := [
        each.target + ("_0" if each.mode == "Pipe" else "")
        for each in plan.spec.channels
        if each.uri != f"file://{plan.code_archive}"
    ]:
        yield f"Its channels are: {', '.join(channels)}"
    if unpacked:
        yield f"The submitted code is unpacked in {CODE_FOLDER}."
    if has_variables:
        yield "The SM_ variables are set as the image's launcher sets them for a script."
    if len(plan.spec.hosts) > 1:
        yield f"This is {plan.spec.hosts[0].name}. The job's other hosts are not running."
    if not keep:
        yield "Whatever is saved here is thrown away. With --output DIR, the model is kept."


def _delivered(writer: OutputWriter, attempt: Attempt) -> Iterator[str]:
    places: dict[ArchiveName, str] = {"model": MODEL_FOLDER, "output": OUTPUT_DATA_FOLDER}
    for kind, folder in places.items():
        folders = attempt.folders(folder)
        # To look around, and save nothing, must leave an earlier job's results where they are.
        if any(path.is_dir() and any(path.iterdir()) for path in folders.values()):
            delivery = writer.deliver(kind, folders, "set aside")
            yield from delivery.warnings
            yield f"{kind.capitalize()}: {delivery.path or delivery.uri}"
