"""Take each check's sample for docs/checks.md from the reports of `traingate selftest --report-dir DIR`.

python docs/sample_failures.py DIR
"""

import json
import sys
from pathlib import Path

from traingate.gate.check_list import SAMPLES_FILE, catalogue, sample_text
from traingate.selftest.catalogue import load_cases
from traingate.verdict.records import Verdict

GRAVEST_FIRST = ("failed", "warned", "error", "skipped")


def samples(reports: Path) -> dict[str, dict[str, str]]:
    """Of a check's gravest cases, the one that it tells most briefly."""
    found, listed = [], [entry["id"] for entry in catalogue()]
    for case in load_cases():
        if case.check in listed and (report := reports / case.name / "report.json").exists():
            result = Verdict.from_json(json.loads(report.read_text()))[case.check]
            sample = {"case": case.name, "about": case.about, "text": sample_text(result)}
            found.append((GRAVEST_FIRST.index(case.outcome), len(result.problem), case.check, sample))
    best = {check: sample for *_, check, sample in sorted(found, key=lambda each: each[:2], reverse=True)}
    return dict(sorted(best.items()))


if __name__ == "__main__":
    earlier = json.loads(SAMPLES_FILE.read_text(encoding="utf-8"))
    text = json.dumps(
        dict(sorted((earlier | samples(Path(sys.argv[1]))).items())), indent=2, ensure_ascii=False
    )
    SAMPLES_FILE.write_text(text + "\n", encoding="utf-8")
