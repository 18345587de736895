import shlex
import subprocess

import pytest

from support.command import TRAINGATE


@pytest.mark.parametrize("closing", [">&-", "2>&-", ">&- 2>&- <&-"])
@pytest.mark.parametrize(("words", "status"), [("checks", 0), ("inspect nothing.tar.gz", 2)])
def test_a_closed_stream_changes_no_exit_status(words, status, closing, tmp_path):
    command = f"{shlex.join(TRAINGATE)} {words} {closing}"
    done = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert "Traceback" not in done.stderr
    assert "nothing.tar.gz" not in done.stdout
