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
    path = os.environ.get("TRAINGATE_GATE_JOB")
    if not path:
        pytest.skip("gate_job exists only under `traingate check`")
    saved: JobResult | str = pickle.loads(Path(path).read_bytes())
    if isinstance(saved, str):
        raise UndecidedError(f"The gate's job did not run: {saved}")
    return saved
