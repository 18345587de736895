"""The list of checks, as data and as the page docs/checks.md."""

import json
from itertools import groupby
from typing import Any

from traingate.bundled import RESOURCES_DIR
from traingate.checks.core.catalogue import all_checks
from traingate.policy.rules import TEAM_GROUP
from traingate.text import shortened
from traingate.verdict.records import CheckResult

SAMPLES_FILE = RESOURCES_DIR / "defects" / "samples.json"
"""What each check said of one of the catalogue's broken images. docs/sample_failures.py writes it."""

TEAM_RUN: dict[str, Any] = {
    "id": f"{TEAM_GROUP}.run",
    "title": "the team's own tests run",
    "description": "pytest must collect the policy's `tests` without an error, run one or more, and end in "
    "time. Each test then counts as a check of its own.",
    "remedy": "Read pytest's output in the log, and check the paths under `tests` in the policy.",
    "essential": False,
}


def catalogue() -> list[dict[str, Any]]:
    built_in = [{key: getattr(entry, key) for key in TEAM_RUN} for entry in all_checks()]
    return [*built_in, TEAM_RUN]


def sample_text(result: CheckResult) -> str:
    lines = [f"  {shortened(line, 400)}" for line in result.problem.splitlines()[:4]]
    return "\n".join([f"{result.outcome:<8} {result.id}", *lines])


def markdown() -> str:
    samples = json.loads(SAMPLES_FILE.read_text(encoding="utf-8"))
    lines = [
        "# Checks",
        "",
        "`traingate checks --markdown` writes this page. A policy can waive an *essential* check, but cannot",
        "lower its severity. [The gate](gate.md) says how outcomes become a verdict. Each sample is what the check",
        "really said of a broken image from [the catalogue](selftest.md).",
    ]
    for group, entries in groupby(catalogue(), lambda entry: entry["id"].partition(".")[0]):
        lines += ["", f"## {group}"]
        for entry in entries:
            essential = " *Essential.*" if entry["essential"] else ""
            lines += ["", f"### `{entry['id']}`", "", f"Holds when {entry['title']}.{essential}"]
            lines += ["", entry["description"]] if entry["description"] else []
            if sample := samples.get(entry["id"]):
                lines += ["", f"**Sample** (`{sample['case']}`): {sample['about']}"]
                lines += ["", "```text", sample["text"], "```"]
            lines += ["", f"**Remedy:** {entry['remedy']}"]
    return "\n".join(lines) + "\n"
