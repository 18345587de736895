"""A cheap part of the catalogue. test/slow runs all of it."""

import json
import subprocess

from support.command import traingate
from traingate.cli import selftest
from traingate.cli.main import main
from traingate.selftest.catalogue import Case

BROKEN = [
    *("train-crlf", "train-without-its-loader", "entrypoint-shell-form", "data-baked-under-mount"),
    *("aws-keys-in-file", "deploy-key-deleted", "nvidia-driver-inside", "over-size-budget", "non-root-user"),
    *("failure-file-with-exit-0", "model-file-empty", "accuracy-fell", "launcher-splits-values"),
    *("conflicting-packages", "tag-names-another-python"),
]
SOUND = ["distroless", "secret-kept-in-build-stage", "wrapper-with-exec"]


def test_broken_images_are_caught_and_sound_ones_approved(base_image, tmp_path):
    summary = tmp_path / "summary"
    options = ["--base-image", base_image, "--report-dir", tmp_path, "--jobs=2", "--json"]
    done = traingate("selftest", *BROKEN, *SOUND, *options, env={"GITHUB_STEP_SUMMARY": str(summary)})
    results = {case["name"]: case["result"] for case in json.loads(done.stdout)["cases"]}
    assert results == dict.fromkeys(BROKEN, "caught") | dict.fromkeys(SOUND, "approved"), done.stderr
    assert done.returncode == 0
    assert not summary.exists()
    assert "aws_secret_access_key = [redacted]" in (tmp_path / "aws-keys-in-file/report.html").read_text()
    for name in results:
        image = json.loads((tmp_path / name / "report.json").read_text())["image"]
        assert subprocess.run(["docker", "inspect", image["reference"]], capture_output=True).returncode != 0


def test_a_miss_and_a_false_alarm_fail_the_selftest(base_image, monkeypatch, capsys):
    wrongly_labelled = [
        Case(name="harmless", about="", check="image.starts", only=("image.starts",)),
        Case(name="harmful", about="", dockerfile="USER ghost", only=("image.starts",)),
        Case(name="unbuildable", about="", dockerfile="RUN false"),
    ]
    monkeypatch.setattr(selftest, "load_cases", lambda: wrongly_labelled)
    assert main(["selftest", "--base-image", base_image]) == 1
    assert capsys.readouterr().out.splitlines()[-5:] == [
        "Caught: 0 (0 rejected, 0 undecided, 0 with a warning)",
        "Missed: 1 (harmless)",
        "False alarms: 1 (harmful)",
        "Sound images approved: 0",
        "Could not run: 1 (unbuildable)",
    ]
