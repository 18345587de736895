"""Fixtures for every kind of test. None of them can reach AWS."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from support import framework_images, inherited_signals, servers, skip_guard
from support.building import build_folder, buildable, buildkit_variables
from support.command import traingate
from support.debian_programs import debian_base

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("AWS_", "GITHUB_ACTIONS"))]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # A stray call fails here instead of leaving the machine.
    AWS_MAX_ATTEMPTS="1",
    BUILDX_NO_DEFAULT_ATTESTATIONS="1",
    SAGEMAKER_SUPPRESS_V2_WARNING="1",
    TRAINGATE_OFFLINE="1",
)


def pytest_configure(config):
    if os.environ.get("TRAINGATE_TEST_BUILDKIT"):
        try:
            os.environ.update(buildkit_variables())
        except pytest.skip.Exception as reason:
            raise pytest.UsageError(f"TRAINGATE_TEST_BUILDKIT is set, but {reason}.") from None
    config.pluginmanager.register(inherited_signals)
    config.pluginmanager.register(skip_guard)


@pytest.fixture(scope="session")
def own_data():
    """The reference data that was made for this project, and so is committed."""
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def reference_data():
    """The folder whose `public/` holds other people's model files, which are not ours to commit."""
    folder = os.environ.get("TRAINGATE_TEST_DATA")
    if not folder:
        pytest.skip("set TRAINGATE_TEST_DATA to a folder that holds public/, with other people's model files")
    return Path(folder)


@pytest.fixture(scope="session")
def moto_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def fake_aws(moto_server, monkeypatch):
    """Point boto3, here and in child processes, at moto on loopback."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_server)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    return moto_server


@pytest.fixture(scope="session")
def base_image():
    """Debian slim: sh, bash and coreutils, but no Python."""
    return debian_base()


def built(variable, *arguments):
    """Return the image that `variable` names, or else build it."""
    if prebuilt := os.environ.get(variable):
        return prebuilt
    done = traingate("build", *arguments, timeout=3600)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.fixture(scope="session")
def cpu_image():
    return built("TRAINGATE_TEST_CPU_IMAGE", "cpu")


@pytest.fixture(scope="session")
def image_uri(request, processor):
    """Our own suites test the image that --traingate-image names, or else our CPU image."""
    given = request.config.getoption("--traingate-image")
    return given.replace("{processor}", processor) if given else request.getfixturevalue("cpu_image")


@pytest.fixture(scope="session")
def keras2_image():
    """TensorFlow 2.15.1, for test/slow only."""
    return built("TRAINGATE_TEST_KERAS2_IMAGE", "cpu", "--tensorflow", "2.15.1")


@pytest.fixture(scope="session")
def python_image():
    """Debian's python3, with a home-made `train` for script mode."""
    return framework_images.catalogue_base("python")


@pytest.fixture(scope="session")
def server_image(make_image, python_image):
    """The same, with the `serve` of support/servers.py."""
    return make_image("COPY serve /usr/local/bin/serve", {"serve": servers.SERVE}, base=python_image)


@pytest.fixture(scope="session")
def old_frameworks_image():
    """Debian's PyTorch 1.13, scikit-learn 1.2 and XGBoost 1.7, on AWS's toolkit for PyTorch."""
    return framework_images.catalogue_base("debian-frameworks")


@pytest.fixture(scope="session")
def current_frameworks_image():
    """Today's PyTorch, transformers, scikit-learn, XGBoost and ONNX on that toolkit, for test/slow only."""
    if not framework_images.has_conda_forge():
        pytest.skip("micromamba is not installed, so there is no current PyTorch to test on")
    return framework_images.current_frameworks_image()


@pytest.fixture(scope="session")
def with_buildkit():
    return buildkit_variables()


@pytest.fixture(scope="session")
def make_image(base_image, tmp_path_factory):
    """make_image(dockerfile_lines, {"name": text}, base=...) builds on the base, and returns the image id.

    The files are in the build context, executable.
    """

    def make(instructions, files=None, base=base_image):
        context = tmp_path_factory.mktemp("image")
        (context / "Dockerfile").write_text(f"FROM {buildable(base)}\n{instructions}\n")
        for name, content in (files or {}).items():
            path = context / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            path.chmod(0o755)
        return build_folder(context)

    return make
