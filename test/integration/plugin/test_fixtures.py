"""The fixtures in somebody else's test suite."""

import pytest

from traingate.daemon.containers import why_no_gpu


def test_a_suite_with_no_conftest_runs_under_xdist(pytester, shell_image):
    pytester.makepyfile(
        """
        import pytest
        from sagemaker.estimator import Estimator

        SAVE = {"SCRIPT": "echo w >$M/w"}

        @pytest.mark.parametrize("hosts", [1, 2])
        def test_no_sdk(training_job, model_archive, hosts):
            assert model_archive(training_job(environment=SAVE, hosts=hosts)).names == ["w"]

        def test_sdk(sagemaker_session, image_uri, instance_type, model_archive):
            job = Estimator(image_uri, "SageMakerRole", 1, instance_type, environment=SAVE,
                            sagemaker_session=sagemaker_session)
            job.fit()
            assert model_archive(job).names == ["w"]
        """
    )
    pytester.runpytest_subprocess("-n", "2", "--traingate-image", shell_image).assert_outcomes(passed=3)


def test_one_option_gives_a_stock_suite_its_output_layout(pytester, shell_image):
    pytester.makepyfile(
        """
        import tarfile
        from sagemaker.estimator import Estimator

        def test_it(sagemaker_local_session, image_uri, tmp_path):
            Estimator(image_uri, "SageMakerRole", 1, "local", environment={"SCRIPT": "touch /opt/ml/output/success"},
                      output_path=f"file://{tmp_path}", sagemaker_session=sagemaker_local_session).fit()
            assert "success" in tarfile.open(tmp_path / "output.tar.gz").getnames()
        """
    )
    options = ["--traingate-image", shell_image, "--traingate-stock-output-layout"]
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)


def test_versions_are_what_the_image_holds(pytester, cpu_image):
    pytester.makepyfile(
        f"""
        def test_it(framework_version, py_version, docker_base_name, tag):
            assert (framework_version, py_version) == ("2.22.0", "py311")
            assert f"{{docker_base_name}}:{{tag}}" == {cpu_image!r}
        """
    )
    pytester.runpytest_subprocess("--traingate-image", cpu_image).assert_outcomes(passed=1)


def test_gpu_tests_skip_and_say_why(pytester, shell_image):
    if why_no_gpu(shell_image) is None:
        pytest.skip("this machine has a GPU")
    pytester.makepyfile(
        """
        def test_type(instance_type): assert instance_type == "local"
        def test_job(training_job): assert training_job().succeeded
        """
    )
    result = pytester.runpytest_subprocess(
        "-rs", "--traingate-image", shell_image, "--traingate-processor", "both"
    )
    result.assert_outcomes(passed=2, skipped=2)
    result.stdout.fnmatch_lines(["*Docker has no GPU to give*"])


def test_a_missing_image_is_one_message(pytester):
    pytester.makepyfile("def test_it(image_uri): assert image_uri")
    result = pytester.runpytest_subprocess("--traingate-image", "absent:1")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["Docker has no image called absent:1.", "Run `traingate build cpu`*"])
    result.stdout.no_fnmatch_line("*raise *")
