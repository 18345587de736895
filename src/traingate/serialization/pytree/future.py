"""A future that also knows the shape of the tree that it is working on."""

from __future__ import annotations

import threading
from collections.abc import Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any


class PyTreeFuture(Future):  # type: ignore[type-arg]  # Python 3.8 cannot subscript Future.
    """A save or a load that can be awaited. `nonblocking_save` and `nonblocking_load` make one.

    It follows `future` with a state of its own, which is what `wait` and `as_completed` look at.
    """

    def __init__(self, future: Future[Any]) -> None:
        super().__init__()
        self.pytree: Any = None
        """The tree's structure, known at once, with a `shape` and a `dtype` in place of each array."""
        self._source = future
        self._first_to_cancel = threading.Lock()
        future.add_done_callback(lambda _: self._catch_up())

    def cancel(self) -> bool:
        """Cancel the work if it has not begun, and return whether it is cancelled."""
        self._source.cancel()
        return self.cancelled()

    def cancelled(self) -> bool:
        """Return whether the work was cancelled before it began."""
        self._catch_up()
        return super().cancelled()

    def running(self) -> bool:
        """Return whether the work has begun and not yet ended."""
        return self._source.running()

    def done(self) -> bool:
        """Return whether the work has ended or was cancelled."""
        self._catch_up()
        return super().done()

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def __repr__(self) -> str:
        return f"PyTreeFuture(done={self._source.done()}, pytree={self.pytree!r})"

    def _catch_up(self) -> None:
        """Any thread may get here first: the source wakes its waiters before it runs its callbacks."""
        if self._source.cancelled():
            super().cancel()
            if self._first_to_cancel.acquire(blocking=False):
                self.set_running_or_notify_cancel()
        elif self._source.done() and not super().done():
            with suppress(InvalidStateError):
                if (error := self._source.exception()) is not None:
                    self.set_exception(error)
                else:
                    self.set_result(self._source.result())
