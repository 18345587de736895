"""Do each piece of shared work once, side by side, and retry it if the infrastructure fails."""

import functools
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

from traingate.errors import InfrastructureError, UndecidedError
from traingate.verdict.progress import Event, Progress, Retrying
from traingate.verdict.records import Attempt, Comparison

T = TypeVar("T")
MAX_ATTEMPTS = 3
RETRY_PAUSE_SECONDS = 1.0
_CLOSING_SECONDS = 10


@dataclass
class Trace:
    """What a piece of work rests on, its own doing or that of work which it waited for."""

    jobs: dict[str, None] = field(default_factory=dict)
    attempts: dict[Attempt, None] = field(default_factory=dict)
    comparisons: dict[Comparison, None] = field(default_factory=dict)


_trace: ContextVar[Trace] = ContextVar("trace")


def current_trace() -> Trace:
    return _trace.get(Trace())


@contextmanager
def tracing(trace: Trace) -> Iterator[Trace]:
    token = _trace.set(trace)
    try:
        yield trace
    finally:
        _trace.reset(token)


@contextmanager
def leaving_out_jobs() -> Iterator[None]:
    """The jobs that this block waits for are not shown as the evidence of a check. Its retries still are."""
    aside = Trace()
    try:
        with tracing(aside):
            yield
    finally:
        current_trace().attempts.update(aside.attempts)


class Pool:
    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self._lock = threading.RLock()
        self._work: dict[Hashable, tuple[Future[Any], Trace]] = {}
        self._threads: list[threading.Thread] = []
        self.closing = threading.Event()

    def announce(self, event: Event) -> None:
        with self._lock:
            if self._progress and not self.closing.is_set():
                self._progress(event)

    def start(self, work: Callable[[], object]) -> None:
        """Run `work` ahead of time. Whoever asks for its shared result later gets its error too."""

        def quietly() -> None:
            with suppress(BaseException):
                work()

        thread = threading.Thread(target=copy_context().run, args=[quietly], daemon=True)
        with self._lock:
            thread.start()
            self._threads.append(thread)

    def once(self, key: Hashable, what: str, work: Callable[[], T]) -> T:
        """The first caller does the work, and the others wait for its result."""
        mine: tuple[Future[Any], Trace] = (Future(), Trace())
        with self._lock:
            future, trace = self._work.setdefault(key, mine)
        if future is mine[0]:
            try:
                with tracing(trace):
                    future.set_result(self.retrying(what, work))
            except BaseException as error:
                future.set_exception(error)
        try:
            return cast(T, future.result())
        finally:
            current_trace().jobs.update(trace.jobs)
            current_trace().attempts.update(trace.attempts)

    def has_begun(self, key: Hashable) -> bool:
        return key in self._work

    def retrying(self, what: str, work: Callable[[], T]) -> T:
        number = 0
        while not self.closing.is_set():
            number += 1
            started, clock = datetime.now(UTC), time.monotonic()
            try:
                return work()
            except InfrastructureError as error:
                if number == MAX_ATTEMPTS:
                    # Another type, so that the work which waits for this does not try again in its turn.
                    raise UndecidedError(f"{error.problem} ({number} attempts)", error.remedy) from error
                seconds = time.monotonic() - clock
                attempt = Attempt(what=what, started=started, seconds=seconds, problem=error.problem)
                current_trace().attempts[attempt] = None
                self.announce(Retrying(attempt))
                self.closing.wait(RETRY_PAUSE_SECONDS * number)
        raise UndecidedError("The run was stopped.")

    def wait_until_idle(self) -> None:
        for thread in list(self._threads):
            thread.join()

    def close(self, stop_work: Callable[[], object]) -> None:
        """Start nothing more, and let the threads clean up. One that is only reading is not waited for long."""
        self.closing.set()
        stop_work()
        patience = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads:
            thread.join(max(0, patience - time.monotonic()))


def shared(work: Callable[[Any], T]) -> Callable[[Any], T]:
    """Make `work(subject)` happen once for each subject, however many checks ask for it."""

    @functools.wraps(work)
    def result(subject: Any) -> T:
        what = work.__name__.strip("_").replace("_", " ")
        return cast(T, subject.pool.once((result, subject), what, lambda: work(subject)))

    return result


def if_begun(work: Callable[[Any], T], subject: Any) -> T | None:
    """The result of shared work, if some check asked for it and it gave one."""
    with suppress(Exception):  # That check reports the error.
        return work(subject) if subject.pool.has_begun((work, subject)) else None
    return None
