"""Work on several things at once, and take the results in order."""

import queue
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

from traingate.runner.threads import start_thread

Item = TypeVar("Item")
_SECONDS_BETWEEN_LOOKS = 0.25


def in_order(
    work: Callable[[Item], None], items: Iterable[Item], workers: int, while_waiting: Callable[[], None]
) -> Generator[Item, None, None]:
    """Yield each item once it has been worked on, reading only a little ahead.

    `while_waiting` may raise, to give up on work that is stuck. An executor will not do: Python waits for its
    threads before it runs the clean-ups that would free them.
    """
    waiting: queue.SimpleQueue[tuple[Item, Future[Item]] | None] = queue.SimpleQueue()
    results: deque[Future[Item]] = deque()

    def serve() -> None:
        for item, result in iter(waiting.get, None):
            if result.set_running_or_notify_cancel():
                try:
                    work(item)
                    result.set_result(item)
                except BaseException as error:
                    result.set_exception(error)

    def next_result() -> Item:
        while not (results[0].done() or wait([results[0]], _SECONDS_BETWEEN_LOOKS).done):
            while_waiting()
        return results.popleft().result()

    try:
        for _ in range(workers):
            start_thread(serve)
        for item in items:
            results.append(Future())
            waiting.put((item, results[-1]))
            while results and (len(results) >= 2 * workers or results[0].done()):
                yield next_result()
        while results:
            yield next_result()
    finally:
        for result in results:
            result.cancel()
        for _ in range(workers):
            waiting.put(None)
