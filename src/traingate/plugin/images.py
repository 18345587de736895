"""Fixtures that say which image is under test, with the names that local-mode tests already use."""

from typing import TYPE_CHECKING

import pytest

from traingate.errors import NoGpuError, UsageError
from traingate.plugin.options import processors, setting

if TYPE_CHECKING:
    from traingate.images.packages import PythonInstallation


@pytest.fixture(scope="session")
def processor(request: pytest.FixtureRequest) -> str:
    """`cpu` or `gpu`. With `--traingate-processor both`, each test that depends on it runs once for each."""
    return str(getattr(request, "param", None) or processors(request.config)[0])


@pytest.fixture(scope="session")
def docker_base_name(pytestconfig: pytest.Config, processor: str) -> str:
    """The image's name, without its tag."""
    from traingate.images.build.tensorflow import REPOSITORY

    given = _given_image(pytestconfig, processor)
    return _name_and_tag(given)[0] if given else setting(pytestconfig, "docker-base-name") or REPOSITORY


@pytest.fixture(scope="session")
def tag(pytestconfig: pytest.Config, processor: str) -> str:
    """The image's tag; by default the one that `traingate build` gives."""
    from traingate.images.build.locks import DEFAULT_TENSORFLOW

    if given := _given_image(pytestconfig, processor):
        return _name_and_tag(given)[1]
    version = setting(pytestconfig, "framework-version") or DEFAULT_TENSORFLOW
    release = f"{version}.0" if version.count(".") == 1 else version
    return (setting(pytestconfig, "tag") or f"{release}-{processor}").replace("{processor}", processor)


@pytest.fixture(scope="session")
def image_uri(pytestconfig: pytest.Config, processor: str, docker_base_name: str, tag: str) -> str:
    """The reference of the local image under test."""
    from traingate.images.identity import NoSuchImageError, resolve_image

    reference = _given_image(pytestconfig, processor) or f"{docker_base_name}:{tag}"
    try:
        resolve_image(reference)
    except NoSuchImageError as error:
        _require_gpu(processor, None)  # Nobody need build a GPU image only to have its tests skip.
        remedy = f"Run `traingate build {processor}`, or name a local image with --traingate-image."
        raise NoSuchImageError(error.problem, remedy) from None
    return reference


@pytest.fixture(scope="session")
def framework_version(pytestconfig: pytest.Config, image_uri: str) -> str:
    """The version of the image's framework: TensorFlow, or else PyTorch, XGBoost or scikit-learn."""
    if given := setting(pytestconfig, "framework-version"):
        return given
    for version in _python(image_uri, "framework").frameworks.values():
        return version
    raise UsageError(
        f"{image_uri} has no framework that traingate knows.", "Give --traingate-framework-version."
    )


@pytest.fixture(scope="session")
def py_version(pytestconfig: pytest.Config, image_uri: str) -> str:
    """The Python version that the image holds, such as py311."""
    given = setting(pytestconfig, "py-version")
    return "py" + given.removeprefix("py").replace(".", "") if given else _python(image_uri, "py").py_version


@pytest.fixture(scope="session")
def instance_type(pytestconfig: pytest.Config, processor: str, image_uri: str) -> str:
    """`local`, or `local_gpu` for the gpu processor. A test that needs a GPU which Docker lacks is skipped."""
    chosen = setting(pytestconfig, "instance-type") or ("local_gpu" if processor == "gpu" else "local")
    if chosen == "local_gpu" and not pytestconfig.getoption("--traingate-sagemaker"):
        _require_gpu("gpu", image_uri)
    return chosen


@pytest.fixture(scope="session")
def region(pytestconfig: pytest.Config) -> str:
    """The AWS region that sessions report. Local jobs call nothing there."""
    from traingate.jobs import names

    return setting(pytestconfig, "sagemaker-region") or setting(pytestconfig, "region") or names.region()


def _given_image(config: pytest.Config, processor: str) -> str:
    return str(config.getoption("--traingate-image") or "").replace("{processor}", processor)


def _name_and_tag(reference: str) -> tuple[str, str]:
    name, colon, last = reference.rpartition(":")
    return (name, last) if colon and "/" not in last else (reference, "latest")


def _python(image: str, option: str) -> "PythonInstallation":
    from traingate.images.packages import python_installation

    found = python_installation(image)
    if found is None:
        raise UsageError(f"{image} has no Python.", f"Give --traingate-{option}-version.")
    return found


def _require_gpu(processor: str, image: str | None) -> None:
    from traingate.daemon.containers import why_no_gpu

    if processor == "gpu" and (reason := why_no_gpu(image)):
        raise NoGpuError(reason)
