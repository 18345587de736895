"""Threads whose containers belong to the same group as their maker's."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from functools import partial


def start_thread(work: Callable[[], object], name: str | None = None) -> threading.Thread:
    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), name=name, daemon=True)
    thread.start()
    return thread


def side_by_side(tasks: Sequence[Callable[[], object]]) -> None:
    """Run every task to its end, then raise the first error. Unlike an executor, this works at exit."""
    errors: list[BaseException] = []

    def attempt(task: Callable[[], object]) -> None:
        try:
            task()
        except BaseException as error:
            errors.append(error)

    started = []
    for task in tasks[1:]:
        try:
            started.append(start_thread(partial(attempt, task)))
        except RuntimeError:  # Python 3.12 starts no threads while it shuts down.
            attempt(task)
    for task in tasks[:1]:
        attempt(task)
    for thread in started:
        thread.join()
    if errors:
        raise errors[0]
