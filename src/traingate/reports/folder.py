"""The report folder holds one run's verdict or none, whatever becomes of that run."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError, UsageError
from traingate.files import partial_name
from traingate.gate.kept_files import withdraw_kept
from traingate.reports import REPORT_FILES
from traingate.verdict import ATTESTATION_NAME

_MARKS = {
    "junit.xml": b'name="traingate"',
    "report.md": b"<summary>All checks",
    "report.html": b"  traingate ",
}
_ANOTHER = "Name another folder with --report-dir."


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other gates out, and remove the last run's verdict, which must not pass for this run's."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            _lock(descriptor, folder)
            _spare_others_files(folder)
            for name in (ATTESTATION_NAME, *REPORT_FILES):
                (folder / name).unlink(missing_ok=True)
            withdraw_kept(folder)
            tempfile.TemporaryFile(dir=folder).close()  # Find out now, not after minutes of training.
        except OSError as error:
            raise UsageError(f"Cannot write reports into {folder}: {error.strerror}.", _ANOTHER) from error
        # So that `clean` finds a half-written report after kill -9.
        workspace = stack.enter_context(Workspace())
        workspace.note("partials", {"folder": str(folder.absolute()), "pattern": partial_name("*")})
        workspace.note(
            "partials", {"folder": str(folder.absolute()), "pattern": f"kept*/*/{partial_name('*')}"}
        )
        yield


def withdraw(folder: Path) -> None:
    """For a run that ends before it begins."""
    if folder.is_dir():
        with suppress(TraingateError), claimed(folder):
            pass


def _spare_others_files(folder: Path) -> None:
    """These names are common. Beside a verdict they are ours, and otherwise only if they say so."""
    report = folder / "report.json"
    if report.is_file() and _is_another_tools(report):
        raise UsageError(f"{report} is not a report of traingate's, and would be replaced.", _ANOTHER)
    if (folder / ATTESTATION_NAME).exists() or report.exists():
        return
    for name, mark in _MARKS.items():
        if (path := folder / name).is_file() and mark not in path.read_bytes():
            raise UsageError(f"{path} is not a report of traingate's, and would be replaced.", _ANOTHER)


def _is_another_tools(report: Path) -> bool:
    """A scanner is often told to write report.json. One that is not even JSON is ours, damaged."""
    with suppress(ValueError, RecursionError):
        document = json.loads(report.read_bytes())
        return bool(document) and not (isinstance(document, dict) and document.keys() & {"format", "verdict"})
    return False


def _lock(descriptor: int, folder: Path) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"Another gate is writing its reports into {folder}.", _ANOTHER) from None
    except OSError:
        pass  # NFS cannot lock a folder. `verify` still refuses an attestation beside another run's report.
