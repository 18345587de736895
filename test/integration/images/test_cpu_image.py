import pytest

from support.command import traingate
from support.image_facts import assert_is_clean_training_image
from traingate.errors import InfrastructureError, UsageError
from traingate.images.build.tensorflow import BuildError, build_context
from traingate.images.identity import resolve_image
from traingate.images.layers import measure


def test_the_cpu_image_is_clean_and_small(cpu_image):
    assert_is_clean_training_image(cpu_image, "2.22.0")
    assert measure(resolve_image(cpu_image)).size <= 1.5e9


def test_a_second_build_runs_no_step_and_gives_the_same_image(cpu_image, base_image):
    first = traingate("build", "cpu", "--base-image", base_image, timeout=3600)
    reference = first.stdout.splitlines()[-1]
    image_id = resolve_image(reference).id
    second = traingate("build", "cpu", "--base-image", base_image)
    assert second.stdout == f"{reference}\n"
    assert resolve_image(reference).id == image_id
    assert "cache" in second.stderr.lower()
    assert "Installing" not in second.stderr


@pytest.mark.parametrize(
    ("output", "error", "remedy"),
    [
        ("ERROR: No matching distribution found for nope", BuildError, "Correct the requirements"),
        ("ERROR: [SSL: CERTIFICATE_VERIFY_FAILED]", InfrastructureError, "SSL_CERT_FILE"),
        ("sh: 5: apt-get: not found", UsageError, "Debian 12"),
    ],
)
def test_a_failed_step_is_quoted_with_a_remedy(base_image, tmp_path, output, error, remedy):
    escaped = "".join(f"\\{byte:03o}" for byte in output.encode())
    (tmp_path / "Dockerfile").write_text(f"FROM {base_image}\nRUN printf '{escaped}\\n' >&2; exit 1")
    with pytest.raises(error) as raised:
        build_context(tmp_path, "traingate-test:never-made")
    assert output in raised.value.problem
    assert remedy in raised.value.remedy
