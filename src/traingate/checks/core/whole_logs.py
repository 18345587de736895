"""Hold each job's whole log in the scratch folder, until the verdict shows which are wanted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from traingate.runner.options import JobOptions

MAX_BYTES = 64 * 2**20
"""For each host. A program that prints for ever must not fill the disk."""
_CUT = f"[traingate kept only the first {MAX_BYTES // 2**20} MiB. The report has the log's end.]\n"


class WholeLogs:
    """Secrets are still in these files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files: dict[str, dict[str, Path]] = {}
        """By the name of the job or the server, and then by the host's."""

    def recording(self, name: str, options: JobOptions) -> JobOptions:
        for lost_attempt in self.files.get(name, {}).values():
            lost_attempt.unlink(missing_ok=True)
        files = self.files[name] = {}

        def record(host: str, lines: list[str]) -> None:
            _append(files.setdefault(host, self._folder / f"{name}.{host}.log"), lines)
            if options.on_log:
                options.on_log(host, lines)

        return replace(options, on_log=record)


def _append(path: Path, lines: Sequence[str]) -> None:
    with suppress(OSError), path.open("ab") as file:  # A full disk costs the log, and not the verdict.
        if file.tell() < MAX_BYTES:
            file.write(("\n".join(lines) + "\n").encode(errors="replace"))
            if file.tell() >= MAX_BYTES:
                file.write(_CUT.encode())
