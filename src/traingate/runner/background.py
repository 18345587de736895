"""The handle of a job that runs in the background, here or on the service."""

import threading
from abc import ABC, abstractmethod
from concurrent.futures import Future
from typing import Any, Generic, Protocol, TypeVar

from traingate.daemon.groups import joining_groups
from traingate.daemon.shutdown import clean_up_at_exit, forget
from traingate.daemon.workspace import Workspace
from traingate.runner.logs import JobLog
from traingate.runner.threads import start_thread


class _Described(Protocol):
    def describe(self) -> dict[str, Any]: ...


Result = TypeVar("Result", bound=_Described)


class BackgroundJob(ABC, Generic[Result]):
    """Making one starts its work. The workspace is gone before the job counts as done."""

    _seconds_to_clean_up = 120

    def __init__(self, name: str, workspace: Workspace, log: JobLog) -> None:
        self.name: str = name
        """The job's name, as in its request."""
        self._workspace, self._log = workspace, log
        self._result: Future[Result] = Future()
        self._finished = threading.Event()
        started = False
        try:
            with joining_groups() as end_with_groups, workspace.cleanups.making():
                clean_up_at_exit(self.abort)
                start_thread(self._run, name)
                started = True
                end_with_groups(self.abort)
        except BaseException:
            if started:  # A signal was put off until now, and nobody will get this handle.
                self.abort()
            forget(self.abort)
            self._finished.set()
            raise

    @abstractmethod
    def _work(self) -> Result: ...

    @abstractmethod
    def _give_up(self) -> None: ...

    @abstractmethod
    def _describe_running(self) -> dict[str, Any]: ...

    def _run(self) -> None:
        try:
            with self._workspace:
                result = self._work()
            self._result.set_result(result)
        except BaseException as error:
            self._result.set_exception(error)
        finally:
            forget(self.abort)
            self._finished.set()
            self._log.close()

    @property
    def done(self) -> bool:
        """Whether the job has ended and been cleaned up, so that `wait` returns at once."""
        return self._finished.is_set()

    def wait(self) -> Result:
        """Wait for the end and return the result, of a failed job too.

        Ctrl-C or a test's time-out aborts the job first.
        """
        try:
            self._finished.wait()
        except BaseException:
            self.abort()
            raise
        return self._result.result()

    def wait_for_log(self, pattern: str, timeout: float | None = None, host: str | None = None) -> bool:
        """Wait for a log line that matches the regex. Return False if the job ends or time runs out first."""
        return self._log.wait_for(pattern, timeout, host)

    def abort(self) -> None:
        """End the hosts, keep nothing, and return once all is removed."""
        self._give_up()
        self._finished.wait(self._seconds_to_clean_up)

    def describe(self) -> dict[str, Any]:
        """Return the job's present state in the shape of SageMaker's Describe call, without waiting."""
        return self.wait().describe() if self.done else self._describe_running()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
