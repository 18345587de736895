import json

import pytest

from support.jobs import write_files
from traingate.checks.core import whole_logs
from traingate.checks.core.dispatcher import Dispatcher
from traingate.checks.core.pool import Pool
from traingate.gate.kept_files import Keeper, withdraw_kept
from traingate.images.secrets.redaction import Redactor
from traingate.runner.options import JobOptions


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "scratch").mkdir()
    return whole_logs.WholeLogs(tmp_path / "scratch")


def keep_all(logs, folder):
    keeper = Keeper(folder, everything=True)
    return keeper.keep(Dispatcher(Pool(), logs=logs), [], Redactor()), keeper.problems


def test_a_log_that_never_ends_is_cut_and_says_so(logs, monkeypatch):
    monkeypatch.setattr(whole_logs, "MAX_BYTES", 100)
    record = logs.recording("main", JobOptions()).on_log
    for _ in range(1000):
        record("algo-1", ["123456789"])
    lines = logs.files["main"]["algo-1"].read_text().splitlines()
    assert (len(lines), "kept only the first" in lines[-1]) == (11, True)


def test_a_retried_job_keeps_only_its_last_log(logs):
    for text in ("lost", "last"):
        logs.recording("main", JobOptions()).on_log("algo-1", [text])
    assert logs.files["main"]["algo-1"].read_text() == "last\n"


def test_a_secret_that_one_host_names_is_hidden_in_anothers_log(logs, tmp_path):
    record, password = logs.recording("main", JobOptions()).on_log, "k8Zr2mQx" + "7Lw9Tb4V"
    record("algo-1", [f"using {password}"])
    record("algo-2", [f"postgres://trainer:{password}@db.internal/rows"])
    keep_all(logs, tmp_path / "report")
    assert (tmp_path / "report/kept/main/algo-1.log").read_text() == "using [redacted]\n"


def test_a_folder_that_cannot_be_written_costs_only_the_files(logs, tmp_path):
    logs.recording("main", JobOptions()).on_log("algo-1", ["text"])
    (tmp_path / "report").touch()
    kept, (problem,) = keep_all(logs, tmp_path / "report")
    assert (kept, "could be kept" in problem) == ({}, True)


def test_an_edited_list_removes_nothing_else(tmp_path):
    listed = ["../mine", "notes/main/a.log", "kept/../notes", "kept/main/a.log", 7]
    files = {"mine": "", "report/notes/main/a.log": "", "report/.traingate-kept.json": json.dumps(listed)}
    write_files(tmp_path, files)
    (tmp_path / "report/kept").symlink_to("notes")
    withdraw_kept(tmp_path / "report")
    assert [(tmp_path / name).exists() for name in files] == [True, True, False]
