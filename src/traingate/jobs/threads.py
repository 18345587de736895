"""Make several slow Docker calls at once."""

import threading
from collections.abc import Callable, Sequence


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
        thread = threading.Thread(target=attempt, args=(task,), daemon=True)
        try:
            thread.start()
            started.append(thread)
        except RuntimeError:  # Python 3.12 starts no threads while it shuts down.
            attempt(task)
    for task in tasks[:1]:
        attempt(task)
    for thread in started:
        thread.join()
    if errors:
        raise errors[0]
