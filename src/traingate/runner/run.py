"""Take an attempt from its files to its results, and leave nothing in Docker or on disk."""

import errno
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from traingate.daemon.ownership import reclaim, remove_tree
from traingate.daemon.workspace import Workspace
from traingate.errors import InfrastructureError
from traingate.runner.attempt import Attempt
from traingate.runner.threads import side_by_side

_Conclusion = TypeVar("_Conclusion")


def run_attempt(
    attempt: Attempt,
    conclude: Callable[[Attempt], _Conclusion],
    *,
    time_limit: float = math.inf,
    interrupt_after: float | None = None,
    on_start: Callable[[], object] = lambda: None,
) -> _Conclusion:
    """`conclude` is called once every host has exited, while the hosts' files are still there."""
    conclusions = []

    def reclaim_and_conclude() -> None:
        reclaim(attempt.root, attempt.workspace.labels)
        conclusions.append(conclude(attempt))

    with ExitStack() as files:
        attempt.prepare(files)
        try:
            attempt.run(time_limit, interrupt_after, on_start)
        except BaseException:
            try:
                attempt.remove_containers()
            finally:
                attempt.remove_network()
            raise
        # An exited container has left the network, so all three can proceed at once.
        side_by_side([reclaim_and_conclude, attempt.remove_containers, attempt.remove_network])
    remove_tree(attempt.root, attempt.workspace.labels)
    return conclusions[0]


@contextmanager
def disk_errors(workspace: Workspace, reassurance: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise InfrastructureError(
            f"The disk is full ({error})." if full else f"The job's files could not be moved: {error}.",
            f"Check the space and permissions of the output folder and of {workspace.path.parent} "
            f"(TRAINGATE_SCRATCH moves it). {reassurance}".rstrip(),
        ) from error
