"""Live progress while the gate runs, and a short summary when it ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from traingate.reports import causes, wording
from traingate.text import printable, shortened, some, without_commands
from traingate.verdict import progress as events
from traingate.verdict.records import CheckResult, Verdict

_STYLES = {
    "approved": "green",
    "rejected": "red",
    "undecided": "magenta",
    "passed": "green",
    "failed": "red",
    "error": "magenta",
    "not run": "magenta",
    "warned": "yellow",
    "waived": "cyan",
    "not checked": "blue",
    "skipped": "dim",
}
_MAX_FINDINGS = 20


def console_for(stream: TextIO) -> Console:
    """Nothing is read as markup, and lines stay whole so that commands can be copied."""
    plain = bool(os.environ.get("NO_COLOR"))
    return Console(
        file=stream,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        color_system=None if plain else "auto",
    )


@contextmanager
def live_progress() -> Iterator[events.Progress]:
    """Yield a listener that prints a line for each check that applies, and on a terminal what is running now.

    It prints no text from the image: which of that is secret is known only when the run ends.
    """
    console = console_for(sys.stderr)
    listener = _Listener(console)
    if not (sys.stderr.isatty() and console.is_interactive):
        yield listener
        return
    with Live(
        listener.spinner, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    ):
        yield listener


class _Listener:
    def __init__(self, console: Console) -> None:
        self.spinner = Spinner("dots")
        self._console = console
        self._total = self._done = 0
        self._check = ""
        self._jobs: list[str] = []

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.GateStarted(image, check_ids, policy_path):
                self._total = len(check_ids)
                self._say(
                    f"Checking {image.reference} ({image.id[:19]}) under {policy_path or 'no policy'}", "bold"
                )
            case events.CheckStarted(check_id):
                self._check = check_id
            case events.CheckFinished(result):
                self._done += 1
                seconds = f"  {wording.duration(result.seconds)}" if result.seconds >= 1 else ""
                if wording.status(result) != "skipped" and not result.stopped_by:
                    self._console.print(_status_line(result, "  ").append(seconds, "dim"))
            case events.JobStarted(name):
                self._jobs.append(name)
            case events.JobFinished(job):
                self._jobs = [name for name in self._jobs if name != job.name]
                self._say(f"  job      {job.name} ended after {wording.duration(job.seconds)}", "dim")
            case events.ServerAwaited(name, state, limit):
                self._say(
                    f"  waiting  {name}: {state}. It has {limit:g} s in all (serve.start_seconds).", "yellow"
                )
            case events.Retrying(attempt):
                self._say(f"  retrying {attempt.what} after a fault of the infrastructure", "yellow")
        jobs = f"; running {', '.join(self._jobs)}" if self._jobs else ""
        now = f"{self._done}/{max(self._total, self._done)} {self._check}{jobs}"
        self.spinner.update(text=Text(printable(now), no_wrap=True, overflow="ellipsis"))

    def _say(self, text: str, style: str) -> None:
        self._console.print(Text(printable(text), style))


def print_summary(verdict: Verdict, report_dir: Path | None = None) -> None:
    """The verdict and its cause come last, where a terminal leaves them in sight."""
    console = console_for(sys.stdout)
    findings = causes.told(verdict)
    shown_logs = {""}
    for each in findings[:_MAX_FINDINGS]:
        console.print()
        _print_finding(console, verdict, each, shown_logs, report_dir)
    if len(findings) > _MAX_FINDINGS:
        console.print(f"\n{len(findings) - _MAX_FINDINGS} more findings are in the report.")
    console.print()
    for notice in wording.notices(verdict):
        console.print(_indented(notice, "Note: "), style="yellow")
    for sentence in wording.not_checked(verdict):
        console.print(_indented(sentence, ""), style="blue")
    for label, value in wording.conditions(verdict).items():
        console.print(_indented(f"{label}: {value}", ""))
    for number, line in enumerate(wording.proof_lines(verdict)):
        console.print(_indented(line, ""), style="" if number else "bold")
    for label, command in causes.ways_in(verdict).items():
        console.print(_indented(f"{label}: {command}", ""))
    if report_dir:
        if folder := next((paths[0].partition("/")[0] for paths in verdict.kept.values()), None):
            console.print(printable(f"Kept: {report_dir / folder}"))
        console.print(printable(f"Report: {report_dir / 'report.html'}"))
    headline = Text(wording.headline(verdict), f"bold {_STYLES[verdict.decision]}")
    summary = [
        f"{verdict.image.reference} ({wording.tally(verdict)})",
        causes.cause(verdict).replace("\n", " "),
    ]
    console.print(Text.assemble(headline, _indented(". ".join(filter(None, summary)), ": ")))


def _print_finding(
    console: Console, verdict: Verdict, told: causes.Told, shown_logs: set[str], report_dir: Path | None
) -> None:
    check = told.check
    console.print(_status_line(check, ""))
    console.print(_indented(shortened(check.problem, 2000)))
    logs = wording.logs_of(verdict, check) if check.outcome in ("failed", "error") else ""
    whole_logs = []
    if logs not in shown_logs:
        shown_logs.add(logs)
        console.print(_indented(wording.last_lines(logs, 8), "  | "), style="dim")
        whole_logs = [path for path in wording.kept_for(verdict, check) if path.endswith(".log")]
    if check.waiver:
        console.print(_indented(wording.waiver_terms(check.waiver)))
    details = {
        "In all": check.note,
        "Keys": ", ".join(wording.finding_keys(check)),
        "Remedy": check.remedy,
        "Whole log": some([str(report_dir / path) for path in whole_logs], 3) if report_dir else "",
        "Reproduce": check.reproduce,
        **told.others(),
    }
    for label, text in details.items():
        if text:
            console.print(_indented(f"{label}: {text}"))


def _status_line(check: CheckResult, margin: str) -> Text:
    status = wording.status(check)
    return Text.assemble(
        margin, (f"{status:<8} ", _STYLES[status]), without_commands(check.id.replace("\n", "\\n"))
    )


def _indented(text: str, margin: str = "  ") -> Text:
    return Text(without_commands("\n".join(f"{margin}{line}" for line in text.split("\n"))))
