"""The real cosign verifies what `promote --sign` publishes. It never signs, and has no way off this machine."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.command import traingate
from support.conda_programs import conda_programs
from support.debian_programs import programs_folder
from support.registries import Registry, docker_config, front, tiny_image
from support.signing import attest, make_keys, write_evidence
from traingate.oci.reference import Reference
from traingate.oci.repository import Repository
from traingate.policy.rules import Waiver
from traingate.release.attestation import signed_payload
from traingate.release.cosign import CosignApproval
from traingate.release.keys import load_public_key, load_signer
from traingate.release.statement import PREDICATE_TYPE
from traingate.verdict.records import CheckResult

MANUAL = (Path(__file__).parents[3] / "docs/release.md").read_text(encoding="utf-8")
SBOM = b'{"bomFormat": "CycloneDX"}'
VERSIONS = ["2.5.0", "2.6.0", "3.0.4"]


def block_with(text):
    (block,) = [block for block in re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL) if text in block]
    return block


def waived(days_left):
    last_day = datetime.now(UTC).date() + timedelta(days=days_left)
    waiver = Waiver(check="gpu", reason="none here", owner="ml-platform", expires=last_day)
    return CheckResult(id="gpu.training", outcome="waived", waiver=waiver)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    name = f"traingate-test-cosign:{secrets.token_hex(6)}"
    with tiny_image(tmp_path_factory.mktemp("context"), name) as image_id:
        yield SimpleNamespace(name=name, id=image_id)


class Project:
    """A folder with the files that the manual names."""

    def __init__(self, folder, image, environment):
        self.folder, self.image, self.environment = folder, image, environment
        self.gate = make_keys(folder)
        self.attestation = folder / "traingate-report/attestation.json"
        self.attestation.parent.mkdir()
        (folder / "approved.rego").write_text(block_with("package signature"))
        self.check()

    def check(self, *checks):
        evidence = write_evidence(self.attestation.parent, {"sbom.json": SBOM})
        fields = {"image_id": self.image.id, "evidence": evidence}
        self.attestation.write_bytes(attest(self.gate.private, *checks, **fields))

    def promote(self, destination, *flags):
        proof = ["--attestation", self.attestation, "--key", self.gate.public]
        done = traingate(
            "promote", self.image.id, destination, *proof, *flags, cwd=self.folder, env=self.environment
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def cosign(self, version, key, image, *flags):
        command = [conda_programs(f"cosign={version}") / "cosign", "verify-attestation", "--key", key]
        return self.run(*command, "--insecure-ignore-tlog", "--type", PREDICATE_TYPE, *flags, image)

    def follow_manual(self, text, host, package):
        script = block_with(text).replace("registry.example.com", host)
        script = script.replace("trainer:candidate", self.image.name)
        programs = [
            Path(sys.executable).parent,
            conda_programs(*package),
            programs_folder(),
            os.environ["PATH"],
        ]
        done = self.run("bash", "-euc", script, PATH=os.pathsep.join(map(str, programs)))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, *command, **variables):
        environment = os.environ | self.environment | variables
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def project(tmp_path, image):
    with socket.socket() as closed:  # Bound, so nothing else can listen there.
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        environment = {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        environment |= {name.lower(): value for name, value in environment.items()}
        environment |= {"TUF_ROOT": str(tmp_path / "tuf"), **docker_config(tmp_path / "docker")}
        yield Project(tmp_path, image, environment)


@pytest.fixture(params=[False, True], ids=["fallback tag", "referrers API"])
def host(request, tmp_path):
    with Registry(tmp_path / "registry") as registry, front(registry, referrers_api=request.param) as host:
        yield host


@pytest.mark.parametrize("algorithm", ["p256", "ed25519"])
def test_it_accepts_the_approval_and_nothing_else(project, host, algorithm, tmp_path):
    release, other = (make_keys(tmp_path, algorithm, name) for name in ("release", "other"))
    approved = project.promote(f"{host}/trainer:v1", "--sign", release.private)
    unsigned = project.promote(f"{host}/unsigned:v1")

    for version in VERSIONS:
        for name in (approved, f"{host}/trainer:v1"):
            done = project.cosign(version, release.public, name)
            assert done.returncode == 0, done.stderr
            assert json.loads(done.stdout)["payloadType"] == "application/vnd.in-toto+json"
        for key, name in (
            (other.public, approved),
            (project.gate.public, approved),
            (release.public, unsigned),
        ):
            done = project.cosign(version, key, name)
            assert (done.returncode > 0, done.stdout) == (True, "")
            assert "no matching attestations" in done.stderr


def test_each_layout_is_enough(project, host):
    """cosign 3 falls back to the `.att` tag, which would hide a bundle that it cannot read."""
    approved = project.promote(f"{host}/trainer:v1", "--sign", project.gate.private)
    assert project.cosign("3.0.4", project.gate.public, approved, "--new-bundle-format=false").returncode == 0

    image = Reference.parse(approved)
    with Repository(image, push=True) as repository:
        repository.delete_manifest(repository.descriptor(image.digest.replace(":", "-") + ".att")["digest"])
    assert project.cosign("2.6.0", project.gate.public, approved).returncode > 0
    done = project.cosign("3.0.4", project.gate.public, approved)
    assert done.returncode == 0, done.stderr


def test_two_keys_approve_one_image(project, host, tmp_path):
    signers = [make_keys(tmp_path, "p256", "first"), make_keys(tmp_path, "ed25519", "second")]
    for keys in signers:
        approved = project.promote(f"{host}/trainer:v1", "--sign", keys.private)
    assert {project.cosign(v, keys.public, approved).returncode for v in VERSIONS for keys in signers} == {0}


def test_the_manuals_policy_refuses_what_cosign_alone_accepts(project, host):
    def accepted(*flags):
        return {project.cosign(v, gate.public, approved, *flags).returncode == 0 for v in VERSIONS}

    gate, approved = project.gate, project.promote(f"{host}/trainer:v1")
    image = Reference.parse(approved)
    for check in (CheckResult(id="model.loads", outcome="failed"), waived(days_left=-1)):
        project.check(check)
        payload = signed_payload(project.attestation.read_bytes(), load_public_key(gate.public))
        with Repository(image, push=True) as repository:  # `promote` would refuse to.
            CosignApproval(payload, load_signer(gate.private)).publish(repository, image.digest)
        assert (accepted(), accepted("--policy", "approved.rego")) == ({True}, {False})

    project.check(waived(days_left=1))
    project.promote(f"{host}/trainer:v1", "--sign", gate.private)
    assert accepted("--policy", "approved.rego") == {True}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_manuals_commands_for_cosign(project, host, version):
    printed = project.follow_manual("cosign verify-attestation", host, [f"cosign={version}"])
    assert json.loads(printed)["payloadType"] == "application/vnd.in-toto+json"


def test_the_manuals_commands_for_evidence(project, host):
    project.promote(f"{host}/ml/trainer:1.4")
    project.follow_manual("crane blob", host, ["crane=0.21.6", "jq=1.8"])
    assert (project.folder / "sbom.json").read_bytes() == SBOM


def test_a_key_of_cosigns_own_is_refused_for_what_it_is(tmp_path):
    command = [conda_programs(f"cosign={VERSIONS[-1]}") / "cosign", "generate-key-pair"]
    subprocess.run(command, cwd=tmp_path, env={"COSIGN_PASSWORD": "sesame"}, check=True, capture_output=True)
    done = traingate("check", "any", "--sign", tmp_path / "cosign.key", cwd=tmp_path)
    assert (done.returncode, "in cosign's own format" in done.stderr) == (2, True), done.stderr
