"""traingate selftest: show that the gate catches broken images and approves sound ones."""

import argparse
import json
import sys
import textwrap
from collections import Counter
from pathlib import Path

from traingate.errors import ExitStatus, UsageError
from traingate.machine import usable_cores
from traingate.selftest.catalogue import Case, load_cases, select
from traingate.selftest.scoring import MARKS, Score, exit_status
from traingate.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="CASE",
        help="a case or a pattern of names, a check or group, a base, `broken` or `sound` (default: all)",
    )
    parser.add_argument("--list", action="store_true", help="show the cases instead of running them")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="cases to run at once (default: cores, up to 4)"
    )
    parser.add_argument("--report-dir", type=Path, metavar="DIR", help="keep each case's reports in DIR/CASE")
    parser.add_argument("--base-image", metavar="REF", help="the Debian image to build the cases on")
    parser.add_argument(
        "--cpu-image", metavar="REF", help="the result of `traingate build cpu`, if you have it"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def run(arguments: argparse.Namespace) -> int:
    cases = select(load_cases(), arguments.cases)
    if arguments.jobs is not None and arguments.jobs < 1:
        raise UsageError("--jobs must be at least 1.", "Leave it out to use one for each core.")
    if arguments.list:
        listing = {"format": 1, "cases": [_described(case) for case in cases]}
        lines = (f"{case.name:<32} {case.check or 'sound':<26} {case.about}" for case in cases)
        print(json.dumps(listing, indent=2) if arguments.json else "\n".join(lines))
        return ExitStatus.GOOD

    from traingate.selftest.building import Builder
    from traingate.selftest.run import run_cases

    stream = sys.stderr if arguments.json else sys.stdout
    if arguments.report_dir:
        arguments.report_dir.mkdir(parents=True, exist_ok=True)
    scores = run_cases(
        cases,
        Builder(debian=arguments.base_image, tensorflow=arguments.cpu_image),
        workers=arguments.jobs or min(usable_cores(), 4),
        report_dir=arguments.report_dir,
        on_score=lambda score: print(_line(score), file=stream, flush=True),
    )
    print(json.dumps(_document(scores), indent=2) if arguments.json else _summary(scores))
    return exit_status(scores)


def _described(case: Case) -> dict[str, object]:
    return {"name": case.name, "about": case.about, "base": case.base, "check": case.check}


def _line(score: Score) -> str:
    if score.mark in ("caught", "approved", "needs hardware"):
        return f"{score.mark:<15}{score.case.name:<32} {score.detail}"
    return f"{score.mark.upper():<15}{score.case.name}\n{textwrap.indent(printable(score.detail), '    ')}"


def _document(scores: list[Score]) -> dict[str, object]:
    counts = Counter(score.mark for score in scores)
    cases = [
        {
            **_described(s.case),
            "result": s.mark,
            "detail": s.detail,
            "verdict": s.decision,
            "seconds": s.seconds,
        }
        for s in scores
    ]
    return {"format": 1, "counts": {mark: counts[mark] for mark in MARKS}, "cases": cases}


def _summary(scores: list[Score]) -> str:
    def named(mark: str) -> str:
        names = [score.case.name for score in scores if score.mark == mark]
        return f"{len(names)} ({', '.join(names)})" if names else "0"

    caught = Counter(score.decision for score in scores if score.mark == "caught")
    lines = [
        f"Caught: {caught.total()} "
        f"({caught['rejected']} rejected, {caught['undecided']} undecided, {caught['approved']} with a warning)",
        f"Missed: {named('missed')}",
        f"False alarms: {named('false alarm')}",
        f"Sound images approved: {sum(score.mark == 'approved' for score in scores)}",
        *(f"{mark.capitalize()}: {named(mark)}" for mark in MARKS[-2:] if named(mark) != "0"),
    ]
    return "\n" + "\n".join(lines)
