import json

import pytest

from support.command import traingate


@pytest.mark.timeout(3600)
def test_nothing_is_missed_and_no_alarm_is_false(base_image, cpu_image):
    done = traingate("selftest", "--base-image", base_image, "--cpu-image", cpu_image, "--json", timeout=3600)
    counts = json.loads(done.stdout)["counts"]
    assert (counts["missed"], counts["false alarm"], counts["could not run"]) == (0, 0, 0), done.stderr
    assert counts["caught"] >= 40
    assert counts["approved"] >= 8
    assert done.returncode == 0
