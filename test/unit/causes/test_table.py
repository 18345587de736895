import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traingate.causes.failure import Failure, Input, Submission
from traingate.causes.logged_errors import last_words
from traingate.causes.matching import diagnose
from traingate.causes.of_runs import diagnose_host
from traingate.causes.table import CAUSES
from traingate.runner.results import HostResult

SETTING = Failure(
    kind="training",
    offline=True,
    inputs=[Input("training", "/opt/ml/input/data/training", files=["a.csv"])],
    submission=Submission("job.py"),
)


def traceback(error):
    return f'Traceback (most recent call last):\n  File "job.py", line 1, in <module>\n    x\n{error}\n'


MISSING = traceback("ModuleNotFoundError: No module named 'extra'")


def cause_of(log, exit_code=1):
    found = diagnose_host(SETTING, HostResult(name="algo-1", exit_code=exit_code, log_tail=log))
    return found and found.cause


@pytest.mark.parametrize(
    ("log", "exit_code", "is_told"),
    [
        (MISSING, 1, True),
        (MISSING + "Starting.\nepoch 1\n", 1, True),  # A buffered stdout
        (MISSING + traceback("subprocess.CalledProcessError: Command '['python']' returned 1"), 1, True),
        (MISSING + traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: "), 1, True),
        (
            MISSING
            + "\nThe above exception was the direct cause of the following exception:\n\n"
            + traceback("X: y"),
            1,
            True,
        ),
        (MISSING + traceback("ValueError: no labels"), 1, False),
        (MISSING + "Going on without it.\nThe loss diverged.\n", 1, False),
        (MISSING + "The loss diverged.\n", 3, False),
        (
            MISSING
            + "\nDuring handling of the above exception, another exception occurred:\n\n"
            + traceback("X: y"),
            1,
            False,
        ),
        (MISSING + "job.py: error: invalid int value\n", 1, False),
        (traceback("ValueError: NaN") + "apex is off: No module named 'apex'\n", 1, False),
        (MISSING + "epoch\n" * 100, 1, False),
        (
            MISSING
            + "Falling back.\ntrain: job.py exited with code 1: ModuleNotFoundError: No module named 'extra'",
            1,
            False,
        ),
        ("No module named 'extra'\n" + "epoch\n" * 5, 1, False),
    ],
)
def test_only_the_error_that_ended_the_job_is_a_symptom(log, exit_code, is_told):
    assert cause_of(log, exit_code) == ("missing-module" if is_told else None)


def test_a_signal_after_an_error_of_the_programs_own_is_not_called_a_strangers():
    assert cause_of("epoch 1\n", 143) == "killed"
    assert cause_of(traceback("ValueError: no labels"), 143) is None


def test_braces_in_a_log_stay_text():
    log = traceback("FileNotFoundError: No such file: '/opt/ml/input/data/training/{0.__class__}'")
    found = diagnose_host(SETTING, HostResult(name="algo-1", exit_code=1, log_tail=log))
    assert "training/{0.__class__}" in found.problem


@pytest.mark.parametrize(
    "cause", [each for each in CAUSES if each.evidence is None], ids=lambda each: each.name
)
def test_a_row_with_no_evidence_quotes_only_its_symptom(cause):
    quoted = {name for _, name, _, _ in string.Formatter().parse(cause.problem + cause.remedy) if name}
    assert quoted <= set(re.compile(cause.symptom).groupindex)


PIECES = [
    MISSING,
    "/opt/ml/input/data/",
    "training",
    "not found",
    "is a directory",
    "'",
    "\n",
    "KeyError: 'SM_",
]


@given(st.lists(st.sampled_from(PIECES) | st.text()).map("".join), st.integers(1, 255))
def test_any_log_can_be_read(log, exit_code):
    assert cause_of(log, exit_code) in {None, *(each.name for each in CAUSES)}
    assert log.endswith(last_words(log, exit_code)[1])


def test_a_long_credential_is_left_out_and_not_cut():
    log = f"Read-only file system: https://aws:{'Zq7' * 300}@packages.internal/x"
    assert "Zq7" not in diagnose(Failure(kind="serving", error=log)).problem


def test_evidence_that_breaks_costs_only_the_hint(tmp_path):
    setting = Failure(kind="training", submission=Submission("job.py", archive=tmp_path))
    assert (
        diagnose_host(setting, HostResult(name="algo-1", exit_code=1, log_tail=MISSING)).cause
        == "missing-module"
    )


def test_a_number_that_is_converted_is_not_blamed():
    setting = Failure(kind="training", hyperparameters={"depth": "3"})
    error = traceback("TypeError: '<' not supported between instances of 'str' and 'float'")
    lines = ("fit(rows, given['depth'])", "fit(rows, int(given['depth']))")
    hosts = [
        HostResult(name="algo-1", exit_code=1, log_tail=error.replace("    x", f"    {line}"))
        for line in lines
    ]
    assert [bool(diagnose_host(setting, host)) for host in hosts] == [True, False]
