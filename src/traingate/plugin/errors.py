"""Show an expected error as its message alone, and a missing GPU as a skip."""

from collections.abc import Generator

import pytest

from traingate.errors import NoGpuError, UndecidedError, UsageError
from traingate.text import printable


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    error = call.excinfo.value if call.excinfo and report.failed else None
    if isinstance(error, NoGpuError):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, f"Skipped: {error.problem}")
    elif isinstance(error, UsageError | UndecidedError):
        report.longrepr = printable(str(error))  # It may quote what an image printed.
    return report
