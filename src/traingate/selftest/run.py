"""Put each case through `traingate check`, a few at a time."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError, UndecidedError
from traingate.selftest.building import Builder, BuiltCase
from traingate.selftest.catalogue import Case
from traingate.selftest.scoring import Score, score
from traingate.verdict.records import Verdict


def run_cases(
    cases: Sequence[Case],
    builder: Builder,
    *,
    workers: int,
    report_dir: Path | None = None,
    on_score: Callable[[Score], None] = lambda _: None,
) -> list[Score]:
    builder.prepare([case for case in cases if not builder.lacks_hardware(case)])
    with Workspace() as workspace, ThreadPoolExecutor(workers) as pool:
        gates = _Gates(builder, report_dir or workspace.path)
        try:
            # The slow ones first, so that no core is left waiting for them at the end.
            ordered = sorted(cases, key=lambda case: case.base == "shell")
            futures = {case.name: pool.submit(gates.score, case) for case in ordered}
            for future in as_completed(futures.values()):
                on_score(future.result())
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            gates.stop()
            raise
    return [futures[case.name].result() for case in cases]


class _Gates:
    """Each gate is a process of its own, started as a user would start it."""

    def __init__(self, builder: Builder, report_dir: Path) -> None:
        self._builder, self._report_dir = builder, report_dir.absolute()
        self._lock = threading.Lock()
        self._started: list[subprocess.Popen[str]] = []
        self._stopped = False

    def score(self, case: Case) -> Score:
        started = time.monotonic()
        try:
            if self._builder.lacks_hardware(case):
                return Score(case, "needs hardware", f"{case.check} needs {case.hardware}")
            with self._builder.built(case) as built:
                result = score(case, *self._check(case, built))
        except TraingateError as error:
            result = Score(case, "could not run", error.problem)
        return replace(result, seconds=round(time.monotonic() - started, 1))

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in self._started:
                process.terminate()

    def _check(self, case: Case, built: BuiltCase) -> tuple[Verdict, str]:
        reports = self._report_dir / case.name
        (reports / "report.json").unlink(missing_ok=True)
        command = [sys.executable, "-m", "traingate", "check", built.image, "--report-dir", str(reports)]
        command += [] if case.run_from else ["--config", str(built.policy or os.devnull)]
        command += ["--baseline", built.baseline] if built.baseline else []
        command += [f"--only={name}" for name in case.only]
        with self._lock:
            if self._stopped:
                raise UndecidedError("The run was stopped.")
            process = subprocess.Popen(
                command,
                cwd=built.folder / case.run_from,
                env={name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                # Ctrl-C reaches it once, through stop(), so that its clean-up is not interrupted in turn.
                start_new_session=True,
            )
            self._started.append(process)
        output = process.communicate()[0]
        if not (reports / "report.json").exists():
            raise UndecidedError(f"The gate wrote no report:\n{output[-2000:].strip()}")
        written = {
            str(path.relative_to(reports)): path.read_text(errors="replace")
            for path in reports.rglob("*")
            if path.is_file()
        }
        verdict = Verdict.from_json(json.loads(written["report.json"]))
        if process.returncode != verdict.exit_status:
            raise UndecidedError(f"The gate said {verdict.decision}, but exited with {process.returncode}.")
        return verdict, "\n".join([output, *written.values()])
