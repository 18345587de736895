"""What a team's own tests get when `traingate check` runs them."""

import os
import pickle
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from traingate.errors import UndecidedError

if TYPE_CHECKING:
    from traingate.jobs.result import JobResult


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "traingate_check(name, remedy=''): in the gate's verdict, call this test tests.<name>"
    )


@pytest.fixture(scope="session")
def gate_job() -> "JobResult":
    """The result of the job that the gate has already run: the policy's, or the default one."""
    return _saved_job("TRAINGATE_GATE_JOB", "The gate's", "gate_job exists only under `traingate check`")


@pytest.fixture(scope="session")
def baseline_job() -> "JobResult":
    """The result of the gate's job in the `--baseline` image, with the artifact that the last release saves."""
    reason = "baseline_job exists only under `traingate check --baseline IMAGE`"
    return _saved_job("TRAINGATE_BASELINE_JOB", "The baseline's", reason)


def _saved_job(variable: str, whose: str, why_skipped: str) -> "JobResult":
    path = os.environ.get(variable)
    if not path:
        pytest.skip(why_skipped)
    saved: JobResult | str = pickle.loads(Path(path).read_bytes())
    if isinstance(saved, str):
        raise UndecidedError(f"{whose} job did not run: {saved}")
    return saved
