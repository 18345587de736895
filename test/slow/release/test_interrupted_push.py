"""Slow because the daemon spends about a minute retrying a layer."""

from support.command import traingate
from support.registries import Registry, docker_config, dying_on, tiny_image
from support.signing import attest, make_keys


def test_a_registry_that_dies_in_the_middle_of_a_layer(tmp_path):
    keys, environment = make_keys(tmp_path), docker_config(tmp_path / "docker")
    with (
        tiny_image(tmp_path / "context", "traingate-test-release:dying") as image,
        Registry(tmp_path / "registry") as registry,
        dying_on(registry, rb"PATCH /v2/trainer/blobs/uploads/") as host,
    ):
        (tmp_path / "proof").write_bytes(attest(keys.private, image_id=image))
        promote = ["promote", image, f"{host}/trainer:v1", "--attestation", tmp_path / "proof"]

        died = traingate(*promote, "--key", keys.public, env=environment)
        assert (died.returncode, died.stdout) == (3, "")
        assert "could not push" in died.stderr
        assert registry.tags("trainer") == []

        registry.start()
        assert traingate(*promote, "--key", keys.public, env=environment).returncode == 0
