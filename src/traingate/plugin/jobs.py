"""Fixtures that run training jobs."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from traingate.bundled import RESOURCES_DIR
from traingate.remote import service_options

if TYPE_CHECKING:
    from traingate.jobs import JobOptions, JobResult
    from traingate.sdk import LocalSession


@pytest.fixture(scope="session")
def mnist_dir() -> Path:
    """The folder of the MNIST scripts, with their `data` and `data-distributed`."""
    return RESOURCES_DIR / "mnist"


@pytest.fixture(scope="session")
def sagemaker_local_session(
    pytestconfig: pytest.Config, region: str, tmp_path_factory: pytest.TempPathFactory
) -> "LocalSession":
    """An SDK v2 session whose jobs and endpoints run on this machine."""
    return _session(pytestconfig, region, tmp_path_factory)


@pytest.fixture(scope="session")
def sagemaker_session(
    pytestconfig: pytest.Config, region: str, tmp_path_factory: pytest.TempPathFactory
) -> "LocalSession":
    """Like `sagemaker_local_session`, but with `--traingate-sagemaker` its training jobs run on SageMaker."""
    service = service_options.backend_from(pytestconfig.option)
    return _session(
        pytestconfig, region, tmp_path_factory, **({"start_job": service.start_job} if service else {})
    )


def _session(
    config: pytest.Config, region: str, tmp_path_factory: pytest.TempPathFactory, **settings: Any
) -> "LocalSession":
    from traingate.jobs import JobOptions
    from traingate.sdk import LocalSession
    from traingate.sdk.credentials import offline_boto_session

    settings["job_options"] = JobOptions(
        stock_output_layout=config.getoption("--traingate-stock-output-layout")
    )
    return LocalSession(offline_boto_session(region), output_dir=tmp_path_factory.mktemp("jobs"), **settings)


@pytest.fixture
def training_job(
    request: pytest.FixtureRequest, processor: str, tmp_path: Path
) -> Callable[..., "JobResult"]:
    """A function that runs a job with no SDK and returns its result.

    It takes `build_request`'s arguments, and `options`.
    """
    from traingate.jobs import JobOptions, build_request, run_job
    from traingate.runner.logs import print_log

    numbers = itertools.count(1)

    def run(image: str | None = None, *, options: "JobOptions | None" = None, **fields: Any) -> "JobResult":
        fields.setdefault("output", tmp_path / f"job-{next(numbers)}")
        fields.setdefault("instance_type", "local_gpu" if processor == "gpu" else "local")
        job = build_request(image or request.getfixturevalue("image_uri"), **fields)
        return run_job(job, options or JobOptions(on_log=print_log))

    return run
