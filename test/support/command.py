"""Run traingate as a user does."""

import os
import subprocess
import sys

TRAINGATE = [sys.executable, "-m", "traingate"]


def traingate(*arguments, cwd=None, env=None, timeout=900):
    """Return the finished process. No input may ever produce a traceback of ours."""
    done = subprocess.run(
        [*TRAINGATE, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "bug in traingate" not in done.stderr, done.stderr
    return done
