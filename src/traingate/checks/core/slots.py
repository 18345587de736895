"""Limit how many containers run at once, and let the long ones go first."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from traingate.machine import usable_cores

_BYTES_PER_SLOT = 1.5 * 2**30


def slots_that_fit() -> int:
    """One more than the cores, as jobs spend some of their time waiting for Docker."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(usable_cores() + 1, int(memory / _BYTES_PER_SLOT), 8))


class Slots:
    """Brief work waits for a core that long work leaves idle, as it does while the last models are loaded."""

    def __init__(self, count: int, cores: int) -> None:
        self._free, self._idle_cores = count, cores
        self._waiting: list[bool] = []  # For each caller, whether its work is brief.
        self._changed = threading.Condition()

    @contextmanager
    def take(self, *, brief: bool, cores: int = 1) -> Iterator[None]:
        """`cores` is how many the work keeps busy."""
        with self._changed:
            self._waiting.append(brief)
            try:
                self._changed.wait_for(lambda: self._free and (not brief or self._has_room_for_brief_work()))
            finally:
                self._waiting.remove(brief)
                self._changed.notify_all()
            self._free -= 1
            self._idle_cores -= cores
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._idle_cores += cores
                self._changed.notify_all()

    def _has_room_for_brief_work(self) -> bool:
        return self._idle_cores > 0 and all(self._waiting)
