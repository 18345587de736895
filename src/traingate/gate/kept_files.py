"""Keep whole logs and artifacts beside the report, and remove those of the last run."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from traingate.checks.core.dispatcher import Dispatcher
from traingate.files import replacing, write_text
from traingate.images.secrets.redaction import Redactor
from traingate.verdict.records import CheckResult

_LIST = ".traingate-kept.json"
"""Only the files that this lists are ours to remove. A user may well unpack a model beside them."""
_KEPT_PATH = re.compile(r"kept(-\d+)?/\w[\w.-]*/\w[\w.-]*")


@dataclass
class Keeper:
    report_dir: Path
    everything: bool = False
    """Otherwise it keeps only the logs of what went wrong."""
    problems: list[str] = field(default_factory=list)

    def keep(
        self, dispatcher: Dispatcher, results: Sequence[CheckResult], redactor: Redactor
    ) -> dict[str, tuple[str, ...]]:
        """Return the paths of each job's and each server's files, relative to the report."""
        logs = dispatcher.logs.files if dispatcher.logs else {}
        wanted = logs.keys() if self.everything else _gone_wrong(dispatcher, results, logs)
        folder = next(name for name in _folder_names() if not os.path.lexists(self.report_dir / name))
        sources: dict[str, dict[str, Path]] = {}
        for name in sorted(wanted):
            files = {f"{host}.log": path for host, path in sorted(logs[name].items())}
            files |= {path.name: path for path in dispatcher.archives.get(name, ()) if self.everything}
            sources[name] = {
                f"{folder}/{name}/{file}": path for file, path in files.items() if path.is_file()
            }
        try:
            self._write(
                {target: path for files in sources.values() for target, path in files.items()}, redactor
            )
        except OSError as error:
            self.problems.append(
                f"Not all logs and artifacts could be kept in {self.report_dir}: {error.strerror}."
            )
        kept = {name: tuple(filter(self._exists, files)) for name, files in sources.items()}
        return {name: paths for name, paths in kept.items() if paths}

    def _exists(self, path: str) -> bool:
        return (self.report_dir / path).exists()

    def _write(self, sources: Mapping[str, Path], redactor: Redactor) -> None:
        if not sources:
            return
        write_text(
            self.report_dir / _LIST, json.dumps(list(sources))
        )  # First, so that none is unaccounted for.
        logs = {target: path for target, path in sources.items() if target.endswith(".log")}
        for path in logs.values():  # One host may show what a string is, and another print it bare.
            redactor.learn_from(_text_of(path))
        for target, path in logs.items():
            write_text(self.report_dir / target, redactor(_text_of(path)))
        for target in sorted(sources.keys() - logs.keys()):
            with sources[target].open("rb") as source, replacing(self.report_dir / target) as copy:
                shutil.copyfileobj(source, copy)


def withdraw_kept(report_dir: Path) -> None:
    listed: list[object] = []
    with suppress(OSError, ValueError, TypeError):
        listed = list(json.loads((report_dir / _LIST).read_bytes()))
    for path in (
        report_dir / name for name in listed if isinstance(name, str) and _KEPT_PATH.fullmatch(name)
    ):
        if not any(folder.is_symlink() for folder in path.parents[:2]):
            with suppress(OSError):  # A folder stays if the user has put something in it.
                path.unlink(missing_ok=True)
                path.parent.rmdir()
                path.parent.parent.rmdir()
    (report_dir / _LIST).unlink(missing_ok=True)


def _gone_wrong(
    dispatcher: Dispatcher, results: Sequence[CheckResult], recorded: Collection[str]
) -> set[str]:
    """Some probe jobs are meant to fail, so a job counts only if a check has something to say of it."""
    jobs = {job.name for job in dispatcher.records}
    unfinished = {job.name for job in dispatcher.records if job.status != "Completed"}
    names = set()
    for check in results:
        is_fault = check.outcome in ("failed", "error")
        if is_fault or check.outcome in ("warned", "waived") or check.could_not_check:
            names |= {name for name in check.jobs if is_fault or name in unfinished}
        if is_fault and "serve" in check.id:
            names |= set(recorded) - jobs
    return names & set(recorded)


def _folder_names() -> Iterator[str]:
    yield "kept"
    yield from (f"kept-{number}" for number in itertools.count(2))


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
