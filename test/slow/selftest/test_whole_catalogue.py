import difflib
import json

import pytest

from support.command import traingate
from traingate.gate.check_list import SAMPLES_FILE, sample_text
from traingate.verdict.records import Verdict


@pytest.mark.timeout(3600)
def test_nothing_is_missed_and_no_alarm_is_false(base_image, cpu_image, tmp_path):
    done = traingate(
        "selftest",
        "--base-image",
        base_image,
        "--cpu-image",
        cpu_image,
        "--json",
        "--report-dir",
        tmp_path,
        timeout=3600,
    )
    counts = json.loads(done.stdout)["counts"]
    assert (counts["missed"], counts["false alarm"], counts["could not run"]) == (0, 0, 0), done.stderr
    assert counts["caught"] >= 40
    assert counts["approved"] >= 8
    assert done.returncode == 0
    for check_id, sample in json.loads(SAMPLES_FILE.read_text()).items():
        verdict = Verdict.from_json(json.loads((tmp_path / sample["case"] / "report.json").read_text()))
        # Sizes, times, versions and digests differ from run to run.
        likeness = difflib.SequenceMatcher(
            None, sample["text"], sample_text(verdict[check_id]), autojunk=False
        )
        assert likeness.ratio() > 0.8, f"Run docs/sample_failures.py: {check_id} now says something else."
