"""Fixtures that read, load and serve what a job saved."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    from traingate.artifacts import ModelArchive
    from traingate.jobs import Endpoint, JobOptions
    from traingate.probes.models import LoadedModel

# What an output folder holds when its last job saved no model.
_BY_PRODUCT = re.compile(r"output\.tar\.gz|model\.failed\.tar\.gz|(model|output)\.tar\.gz\.previous-\d+")


@pytest.fixture(scope="session")
def model_archive() -> Callable[[Any], "ModelArchive"]:
    """`model_archive(output)` examines the model.tar.gz of an output path, a fitted estimator or a job."""
    return _archive_of


@pytest.fixture
def load_model(request: pytest.FixtureRequest) -> Callable[..., "LoadedModel"]:
    """`load_model(output, model, inputs=..., labels=...)` loads and runs a model in the image."""

    def load(
        output: Any, model: str | None = None, *, image: str | None = None, **options: Any
    ) -> "LoadedModel":
        __tracebackhide__ = True
        from traingate.probes import models

        return models.load_model(
            image or request.getfixturevalue("image_uri"), _archive_of(output), model, **options
        )

    return load


@pytest.fixture
def run_in_image(request: pytest.FixtureRequest) -> Callable[..., "CompletedProcess[str]"]:
    """`run_in_image(command, model=output)` runs a command in the image, with that artifact at /opt/ml/model."""

    def run(
        command: str | Sequence[str],
        *,
        model: Any = None,
        image: str | None = None,
        files: Mapping[str, "str | os.PathLike[str]"] | None = None,
        environment: Mapping[str, str] | None = None,
        timeout: float = 600,
        check: bool = True,
    ) -> "CompletedProcess[str]":
        __tracebackhide__ = True
        from traingate.plugin.commands import run_for_test

        reference = image or request.getfixturevalue("image_uri")
        archive = None if model is None else _archive_of(model)
        return run_for_test(
            reference, command, archive, files or {}, environment, timeout=timeout, check=check
        )

    return run


@pytest.fixture
def endpoint(request: pytest.FixtureRequest, processor: str) -> Iterator[Callable[..., "Endpoint"]]:
    """`endpoint(output)` serves that artifact in the image until the test ends. It waits for /ping to pass."""
    with ExitStack() as endpoints:

        def serve(
            output: Any = None,
            *,
            image: str | None = None,
            environment: Mapping[str, str] | None = None,
            isolated: bool = False,
            start_seconds: float | None = None,
            options: "JobOptions | None" = None,
        ) -> "Endpoint":
            __tracebackhide__ = True
            from traingate.jobs import JobOptions, model_request, start_endpoint
            from traingate.runner.logs import print_log

            model = model_request(
                image or request.getfixturevalue("image_uri"),
                model=None if output is None else _served_from(output),
                environment=environment,
                isolated=isolated,
            )
            options = options or JobOptions(on_log=print_log, gpus=processor == "gpu")
            started = endpoints.enter_context(
                start_endpoint(model, options=options, start_seconds=start_seconds)
            )
            started.wait_until_ready()
            return started

        yield serve


def _served_from(output: Any) -> str:
    __tracebackhide__ = True
    place = _place_of(output)
    packed = Path(place, "model.tar.gz")
    return str(packed if packed.is_file() else place)


def _archive_of(output: Any) -> "ModelArchive":
    __tracebackhide__ = True
    from traingate.artifacts import ModelArchive

    return output if isinstance(output, ModelArchive) else ModelArchive(_place_of(output))


def _place_of(output: Any) -> str | Path:
    __tracebackhide__ = True
    from traingate.artifacts import ModelArchive

    if isinstance(output, ModelArchive):
        return output.location
    if hasattr(output, "model_path") and hasattr(output, "explain"):
        if output.model_path is None and not output.model_uri.startswith("s3://"):
            raise _nothing_saved(f"The job saved no model.\n{output.explain()}")
        return Path(output.model_path) if output.model_path else str(output.model_uri)
    place = output if isinstance(output, str | os.PathLike) else output.model_data
    # An estimator gives an uncompressed model as a data source.
    location = os.fspath(place["S3DataSource"]["S3Uri"] if isinstance(place, dict) else place)
    return location if location.startswith("s3://") else _local_artifact(location)


def _local_artifact(location: str) -> Path:
    """An output folder stands for the model.tar.gz in it. Any other folder is an unpacked model."""
    __tracebackhide__ = True
    path = Path(location.removeprefix("file://"))
    folder = path if path.is_dir() else path.parent
    held = sorted(os.listdir(folder)) if folder.is_dir() else []
    if not path.exists() or (path.is_dir() and all(map(_BY_PRODUCT.fullmatch, held))):
        wanted = path / "model.tar.gz" if path.is_dir() else path
        raise _nothing_saved(f"There is no {wanted}. {folder} holds: {', '.join(held[:20]) or 'nothing'}.")
    return path


def _nothing_saved(problem: str) -> AssertionError:
    from traingate.artifacts.findings import CATALOGUE

    _, remedy = CATALOGUE["archive.empty"]
    return AssertionError(f"{problem}\n{remedy}")
