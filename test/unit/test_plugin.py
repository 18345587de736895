"""Options and markers, and what loading the plugin costs."""

import subprocess
import sys

import pytest

from traingate import sdk

MARKED = """
import pytest
@pytest.mark.skip_gpu
def test_cpu_only(processor): assert processor == "cpu"
@pytest.mark.skip_cpu
def test_gpu_only(tag): assert tag == "2.22.0-gpu"
@pytest.mark.skip_gpu
def test_with_no_fixture(request): assert "processor" not in request.fixturenames
"""


@pytest.mark.parametrize(
    ("processor", "passed", "skipped"), [("cpu", 2, 1), ("gpu", 1, 2), ("both", 3, 2), ("cpu,gpu", 3, 2)]
)
def test_markers_follow_the_processor(pytester, processor, passed, skipped):
    pytester.makepyfile(MARKED)
    pytester.runpytest("--strict-markers", "--traingate-processor", processor).assert_outcomes(
        passed, skipped
    )


def test_an_expected_error_is_shown_as_plain_text(pytester):
    pytester.makepyfile(
        """
        from traingate.errors import UndecidedError
        def test_it(): raise UndecidedError("Its last output: " + chr(27) + "[2J")
        """
    )
    assert "Its last output: \\x1b[2J" in pytester.runpytest().outlines


def test_an_unknown_processor_is_a_usage_error(pytester):
    assert pytester.runpytest("--traingate-processor", "tpu").ret == pytest.ExitCode.USAGE_ERROR


def test_a_users_own_options_are_the_fallback(pytester):
    pytester.makeconftest(
        """
        def pytest_addoption(parser):
            parser.addoption("--tag")
            parser.addoption("--region", default="eu-north-1")
            parser.addoption("--processor", default="gpu")
        """
    )
    pytester.makepyfile("def test_it(tag, region, processor): print('saw', tag, region, processor)")
    pytester.runpytest("-s", "--tag", "mine").stdout.fnmatch_lines(["*saw mine eu-north-1 gpu"])
    pytester.runpytest("-s", "--tag", "mine", "--traingate-tag", "ours").stdout.fnmatch_lines(["*saw ours *"])


def test_loading_the_plugin_imports_nothing_heavy(pytester):
    pytester.makepyfile(
        """
        import sys
        def test_it(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("traingate")
            assert not {"docker", "boto3", "botocore", "sagemaker", "h5py"} & set(sys.modules)
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("version", "message"), [(None, "which is not installed"), ("3.1.0", "but this environment has 3.1.0")]
)
def test_a_missing_or_wrong_sdk_is_named(tmp_path, version, message):
    if version:
        (tmp_path / f"sagemaker-{version}.dist-info").mkdir()
        (tmp_path / f"sagemaker-{version}.dist-info/METADATA").write_text(
            f"Name: sagemaker\nVersion: {version}\n"
        )
    program = f"""
import sys, traingate.sdk
sys.path[:] = [path for path in sys.path if "site-packages" not in path] + [{str(tmp_path)!r}]
traingate.sdk.LocalSession
"""
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert message in errors
    assert "pip install 'traingate[sdk]'" in errors


def test_the_v3_adapter_says_that_this_is_v2():
    with pytest.raises(ImportError, match="ModelTrainer needs SageMaker SDK v3"):
        _ = sdk.ModelTrainer
