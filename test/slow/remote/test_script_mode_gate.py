"""Every probe job of the gate, through the service's backend."""

import json

from support.command import traingate
from support.registries import Registry, docker_config
from support.sagemaker_service import running_service, service_flags
from traingate.images.identity import resolve_image
from traingate.selftest.building import Builder


def test_the_outcomes_are_the_local_ones_but_for_what_the_service_cannot_show(
    base_image, fake_aws, tmp_path, monkeypatch
):
    image = Builder(debian=base_image).base("python")
    (tmp_path / "traingate.toml").write_text('[image]\nkind = "script-mode"\n')

    def outcomes(*flags):
        done = traingate(
            "check", image, "--json", *flags, cwd=tmp_path, env=docker_config(tmp_path / "docker")
        )
        assert done.returncode == 0, done.stderr
        return {check["id"]: check["outcome"] for check in json.loads(done.stdout)["checks"]}

    local = outcomes()
    with (
        Registry(tmp_path / "registry") as registry,
        running_service(fake_aws, monkeypatch, registry, resolve_image(image).id) as service,
    ):
        remote = outcomes(*service_flags(registry))

    assert service.stopped
    assert remote["contract.sigterm"] == remote["contract.spot"] == remote["contract.channels"] == "passed"
    assert dict(remote.items() - local.items()) == dict.fromkeys(
        ["contract.exit-status", "contract.late-peers", "training.clashes"], "skipped"
    )
