"""The suite's own safeguards, each tried in a pytest that has our conftest.py."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.skip_guard import SWITCH

TEST_FOLDER = Path(__file__).parents[1]
SKIPS = """
import pytest

def test_runs(): pass
def test_public_files(reference_data): pass
@pytest.mark.skipif(True, reason="only root can mount a disk")
def test_as_root(): pass

@pytest.mark.skip
def test_by_mark(): pass
def test_by_call(): pytest.skip("needs htpasswd")
def test_by_import(): pytest.importorskip("no_such_module")
@pytest.mark.xfail
def test_by_xfail(): assert False
@pytest.mark.parametrize("case", [])
def test_by_having_no_case(case): pass
"""
INTERRUPTS = """
import os, signal, subprocess, sys, pytest

@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGTERM"])
def test_a_child_gets(name):
    number = getattr(signal, name)
    program = f"import signal; signal.raise_signal({number})"
    assert subprocess.run([sys.executable, "-c", program]).returncode == -number

def test_the_suite_outlives_a_hangup():
    signal.raise_signal(signal.SIGHUP)
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    pytester.makeconftest((TEST_FOLDER / "conftest.py").read_text())
    monkeypatch.setenv("PYTHONPATH", str(TEST_FOLDER))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("TRAINGATE_TEST_DATA", raising=False)
    monkeypatch.setenv(SWITCH, "1")
    return pytester


@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n", "1"]], ids=["alone", "xdist"])
def test_in_ci_every_way_to_skip_fails_unless_the_reason_is_expected(suite, workers):
    suite.makepyfile(test_skips=SKIPS, test_whole_file="import pytest; pytest.importorskip('no_such_module')")
    result = suite.runpytest_subprocess("--continue-on-collection-errors", *workers)
    result.assert_outcomes(passed=1, skipped=2, failed=3, errors=3)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert "Unexpected skip: needs htpasswd" in result.outlines


def test_outside_ci_a_skip_stays_a_skip(suite, monkeypatch):
    monkeypatch.delenv(SWITCH)
    suite.makepyfile(SKIPS)
    suite.runpytest_subprocess().assert_outcomes(passed=1, skipped=6, xfailed=1)


def test_ci_turns_the_guard_on(tmp_path):
    (tmp_path / "make").write_text(f'#!/bin/sh\necho "$@" "${SWITCH}"\n')
    (tmp_path / "make").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    assert subprocess.check_output([TEST_FOLDER.parent / ".ci/run"], env={"PATH": path}) == b"test gate 1\n"


def test_signals_arrive_in_a_suite_that_was_started_deaf(suite):
    def deafen():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    suite.makepyfile(INTERRUPTS)
    done = subprocess.run([sys.executable, "-m", "pytest"], preexec_fn=deafen, capture_output=True, text=True)
    assert "= 4 passed" in done.stdout, done.stdout
