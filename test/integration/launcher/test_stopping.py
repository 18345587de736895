"""SIGTERM reaches the script, and the launcher waits while it saves."""

import pytest

from support.launcher import saved

SAVES_ON_SIGTERM = """
    import signal, subprocess, sys, time
    helper = subprocess.Popen(["sleep", "999"])

    def save(*_):
        time.sleep(0.5)
        open("/opt/ml/model/marker", "w").write(f"helper alive: {helper.poll() is None}")
        sys.exit(0)

    signal.signal(signal.SIGTERM, save)
    print("ready")
    time.sleep(999)
"""


def stopped(job):
    assert job.wait_for_log("^ready", 300), job.wait().explain()
    job.stop()
    result = job.wait()
    assert not any(host.killed_after_grace for host in result.hosts)
    return result


@pytest.mark.parametrize("init", [True, False], ids=["under an init", "as PID 1"])
def test_a_python_script_saves_with_its_workers_still_alive(launch, init):
    result = stopped(launch(SAVES_ON_SIGTERM, options={"init": init}))
    assert saved(result.model_path) == {"marker": "helper alive: True"}
    assert result.hosts[0].exit_code == 0


@pytest.mark.parametrize(
    ("wrapper", "init"),
    [
        ("#!/bin/bash\npython job.py\necho done", True),
        ("#!/bin/bash\npython job.py\necho done", False),
        ("trap 'echo leaving' TERM\npython job.py", True),
    ],
    ids=["shell dies first", "shell dies first, as PID 1", "shell has a trap"],
)
def test_a_script_under_a_shell_entry_point_saves(launch, wrapper, init):
    result = stopped(launch({"run.sh": wrapper, "job.py": SAVES_ON_SIGTERM}, options={"init": init}))
    assert list(saved(result.model_path)) == ["marker"]


def test_a_script_with_no_handler_ends_at_once(launch):
    (host,) = stopped(launch("import time; print('ready'); time.sleep(999)", options={"init": False})).hosts
    assert (host.exit_code, host.wrote_success_file) == (143, False)


def test_a_stop_ends_the_wait_for_a_peer(launch):
    job = launch("pass", hosts=2, options={"init": False, "start_delays": {"algo-2": 999}})
    assert job.wait_for_log("waiting for algo-2", 300)
    job.stop()
    host = job.wait().hosts[0]
    assert host.exit_code == 143
    assert host.failure_text == "The job was stopped before the script started."
