"""Run the first host of a job on this process's own terminal."""

import subprocess
import sys
from collections.abc import Callable

from traingate.errors import UndecidedError
from traingate.runner.attempt import Attempt


class AttachedAttempt(Attempt):
    """`docker start` relays the streams, the terminal's mode and its size."""

    def run(self, time_limit: float, interrupt_after: float | None, on_start: Callable[[], object]) -> None:
        host = self.hosts[0]
        terminal = all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))
        streams = dict.fromkeys(
            ("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True
        )
        self.network.create()
        host.create(self.workspace, self.network, {**streams, "Tty": terminal})
        on_start()
        try:
            host.exit_code = subprocess.call(
                ["docker", "start", "--attach", "--interactive", host.container or ""]
            )
        except FileNotFoundError as error:
            raise UndecidedError("The `docker` command is not on PATH.", "Install it.") from error
        # `docker start` also returns when its reader has gone, and the container then runs on.
        host.remove()
