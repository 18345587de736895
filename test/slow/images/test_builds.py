"""Builds that take minutes."""

import shutil
import subprocess
import sys

import pytest

from support.command import traingate
from support.image_facts import assert_is_clean_training_image, shell
from support.wheels import wheel_bytes
from traingate.images.build import base
from traingate.images.identity import resolve_image
from traingate.images.layers import measure
from traingate.images.packages import python_installation


def build(base_image, tag, *arguments, **options):
    return traingate("build", "--base-image", base_image, "--tag", tag, *arguments, timeout=3600, **options)


def test_the_keras_2_image(keras2_image):
    assert_is_clean_training_image(keras2_image, "2.15.1")
    assert python_installation(keras2_image).distributions["sagemaker-training"] == "4.9.0"


def test_the_mnist_suite_passes_on_keras_2(keras2_image, request, tmp_path):
    shutil.copy(request.config.rootpath / "test/integration/test_mnist.py", tmp_path)
    command = [sys.executable, "-m", "pytest", "-q", f"--traingate-image={keras2_image}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "4 passed" in done.stdout


def test_a_teams_packages_go_on_top_and_no_layer_keeps_the_hosts_settings(base_image, tag, tmp_path):
    (tmp_path / "ours-1.0-py3-none-any.whl").write_bytes(wheel_bytes("ours", "1.0", requires=["tensorflow"]))
    (tmp_path / "requirements.txt").write_text("./ours-1.0-py3-none-any.whl\nsix==1.16.0\n")
    done = build(base_image, tag, "--requirements", tmp_path / "requirements.txt")
    assert done.returncode == 0, done.stderr

    assert_is_clean_training_image(tag, "2.22.0")
    installed = python_installation(tag).distributions
    assert (installed["ours"], installed["six"]) == ("1.0", "1.16.0")
    assert shell(tag, "ls -d /opt/venv/lib/*/site-packages/six-*").count("dist-info") == 1
    assert measure(resolve_image(tag)).size <= 1.5e9  # `tensorflow` was not unpacked over tensorflow-cpu.
    with subprocess.Popen(["docker", "save", tag], stdout=subprocess.PIPE) as saved:
        search = [
            "grep",
            "--count",
            "--text",
            "--fixed-strings",
            "-e",
            "/build/host",
            "-e",
            "build/host/pip.conf",
        ]
        assert subprocess.run(search, stdin=saved.stdout, capture_output=True).stdout == b"0\n"


def test_requirements_may_not_replace_tensorflow(base_image, tag, tmp_path):
    (tmp_path / "requirements.txt").write_text("tensorflow-cpu==2.15.1\n")
    done = build(base_image, tag, "--requirements", tmp_path / "requirements.txt")
    assert (done.returncode, done.stdout) == (1, "")
    assert "ResolutionImpossible" in done.stderr.split("traingate:")[-1]


def test_buildkit_builds_the_same_image(base_image, tag, with_buildkit):
    done = build(base_image, tag, env=with_buildkit)
    assert done.returncode == 0, done.stderr
    assert "load build definition" in done.stderr
    assert_is_clean_training_image(tag, "2.22.0")


def test_another_version_can_be_locked(tmp_path):
    done = traingate("build", "cpu", "--tensorflow", "2.20.0", "--lock", cwd=tmp_path)
    assert done.stdout == "docker/locks/cpu-2.20.0.txt\n", done.stderr
    lock = (tmp_path / done.stdout.strip()).read_text()
    assert "tensorflow-cpu==2.20.0 \\\n    --hash=sha256:" in lock
    assert "sagemaker-training==5.1.4" in lock


def test_a_version_that_does_not_exist_writes_no_lock(tmp_path):
    done = traingate("build", "cpu", "--tensorflow", "2.20.99", "--lock", cwd=tmp_path)
    assert done.returncode == 1
    assert "Could not lock tensorflow-cpu==2.20.99" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not base.can_bootstrap(), reason="only root on Debian can bootstrap")
def test_the_base_is_bootstrapped_from_debians_packages(tag):
    base.bootstrap(tag)
    assert shell(tag, ". /etc/os-release; echo $VERSION_CODENAME; find /usr/share/man -type f") == "bookworm"
    assert measure(resolve_image(tag)).size < 150e6
