"""Errors in the log of a job that exited 0."""

import os
import subprocess

import pytest

from traingate.causes.logged_errors import last_error
from traingate.checks.evidence import hidden_errors
from traingate.checks.evidence.hidden_errors import left_in_background, swallowed_by
from traingate.images.start.exit_status import line_that_drops_status
from traingate.images.start.trace import Step
from traingate.images.start.wrappers import without_comments

TRACEBACK = """\
Traceback (most recent call last):
  File "/app/fit.py", line 9, in <module>
    main()
  File "/app/fit.py", line 5, in main
    rate = settings["rate"]
           ~~~~~~~~^^^^^^^^
KeyError: 'rate'
"""


def error_in(log):
    return last_error(log)


@pytest.fixture
def script(monkeypatch):
    def use(text):
        step = Step(("train",), "/usr/bin/train", b"", text)
        monkeypatch.setattr(hidden_errors, "start_path", lambda subject: [step])

    return use


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (f"epoch 1\n{TRACEBACK}done\n", "KeyError: 'rate'"),
        (
            TRACEBACK + "\nDuring handling, another:\n\n" + TRACEBACK.replace("Key", "pkg.Data"),
            "pkg.DataError: 'rate'",
        ),
        ("".join(f"[rank0]: {line}\n" for line in TRACEBACK.splitlines()), "[rank0]: KeyError: 'rate'"),
        ("Segmentation fault (core dumped)\n", "Segmentation fault (core dumped)"),
        ("/bin/train: line 3:     7 Killed                  fit\n", "/bin/train: line 3: 7 Killed fit"),
        ("Error in lm(x) : no data\nExecution halted\n", "Error in lm(x) : no data Execution halted"),
        (
            'Exception in thread "main" java.lang.Error\n\tat Fit\n',
            'Exception in thread "main" java.lang.Error',
        ),
        ("/usr/bin/train: 4: fit: not found\n", "/usr/bin/train: 4: fit: not found"),
        ("python3: can't open file '/fit.py'\n", "python3: can't open file '/fit.py'"),
    ],
)
def test_the_last_error_is_quoted(log, words):
    assert error_in(log).words == words


@pytest.mark.parametrize(
    "log",
    [
        "",
        "mean squared error: 0.1\n",
        "Killed 3 idle workers\n",
        "checkpoint: not found\n",
        "Error rate 0.02\n",
    ],
)
def test_a_log_that_only_speaks_of_errors_has_none(log):
    assert error_in(log) is None


@pytest.mark.parametrize(
    ("text", "after", "swallowed"),
    [
        ("python /app/fit.py | tee log", "", True),
        ("set -e\npython -u fit.py || true", "", True),
        ("python fit.py\necho finished", "finished\n", True),
        ("python fit.py; exit 0", "", True),
        ("python fit.py", "", False),
        ("set -eo pipefail\npython fit.py | tee log", "", False),
        ("set -e\npython fit.py\necho finished", "finished\n", False),
        ("python fit.py || exit 1\necho finished", "finished\n", False),
        ("python fit.py && echo finished", "finished\n", False),
        ("python fit.py | tee log\nexit ${PIPESTATUS[0]}", "", False),
        ("python fit.py | tee log", "epoch 2\n", False),
        ("python learn.py\npython fit.py || true", "", False),
        ("learn\npython fit.py || true", "", False),
    ],
)
def test_a_script_is_blamed_only_where_it_surely_dropped_the_trainers_status(script, text, after, swallowed):
    script(text)
    assert bool(swallowed_by(None, error_in(TRACEBACK + after))) == swallowed


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("nohup fit > log 2>&1 &\nsleep 1", "nohup fit > log 2>&1 &"),
        ("fit &\nwait $!", None),
        ("prepare &&\n  fit 2>&1", None),
        ("sshd -D &\nexec fit", None),
    ],
)
def test_what_is_left_in_the_background(script, text, line):
    script(text)
    assert left_in_background(None) == line


def status_after_a_crash(folder, text):
    """What the script really exits with when its Python fails."""
    (folder / "python").write_text("#!/bin/sh\nexit 1\n")
    (folder / "options").write_text("set -eo pipefail\n")
    (folder / "train").write_text(text)
    for name in ("python", "train"):
        (folder / name).chmod(0o755)
    environment = {"PATH": f"{folder}:{os.environ['PATH']}"}
    return subprocess.run([folder / "train"], cwd=folder, env=environment, capture_output=True).returncode


@pytest.mark.parametrize(
    "text",
    [
        "\npython fit.py",
        "\npython fit.py 2>&1 | tee log",
        "\nset -e\nSEED=1 python -u fit.py |& tee -a log",
        "\nexec python fit.py | tee log",
        "\npython fit.py \\\n  --rate 1 |\n  tee log",
        "\nset -euo pipefail\npython fit.py | tee log",
        "\nset -o pipefail\npython fit.py | tee log\necho done",
        "\nset -o pipefail -e\npython fit.py | tee log\necho done",
        "\npython fit.py | tee log\nexit ${PIPESTATUS[0]}",
        "\npython fit.py | tee log\ntest -s model",
        "\npython fit.py && echo done | tee log",
        "\npython fit.py --names 'a | tee b'",
        "\npython fit.py # | tee log",
        "\npython fit.py > >(tee log)",
        "\nsource options\npython fit.py | tee log",
        "\nset -e\npython fit.py || true",
        '\npython fit.py || echo "it failed"',
        "\npython fit.py || exit 1\necho done",
        "\npython fit.py || { echo failed; exit 1; }\necho done",
        "\npython fit.py\necho done",
        "\npython fit.py; exit 0",
        "\npython fit.py &&\n  echo done",
        "\nexec python fit.py\necho done",
        "\nset -x -e\npython fit.py\necho done",
        "\nset -o errexit\npython fit.py\necho done",
        " -e\npython fit.py\necho done",
        "\ntrap 'exit 1' ERR\npython fit.py\necho done",
        "\npython fit.py &\nwait $!",
        "\npython --version | tee log\nfalse",
    ],
)
def test_a_script_is_said_to_drop_the_status_just_when_bash_does(text, tmp_path):
    head = f"#!/bin/bash{text}\n".encode()
    step = Step(("train",), "/usr/bin/train", head, without_comments(head))
    assert bool(line_that_drops_status([step], {})) == (status_after_a_crash(tmp_path, head.decode()) == 0)
