"""Images that run the scripts they are sent: what kind they are, and each fault that the probes must find."""

from dataclasses import replace
from pathlib import Path

import pytest

import support
from support.gate import check, explained, findings, only
from traingate.bundled import DOCKER_DIR
from traingate.gate.run import check_image
from traingate.jobs import start_job
from traingate.policy.rules import ImageRules, Policy

LAUNCHER = (Path(support.__file__).parent / "programs" / "faulty_launcher.py").read_text()


@pytest.fixture(scope="module")
def launcher_with(make_image):
    """The CPU image would do, but each step on top of so many files takes long."""
    install = {"apt-install": (DOCKER_DIR / "steps" / "apt-install").read_text(), "train": LAUNCHER}
    parent = make_image(
        "COPY apt-install /\nRUN sh /apt-install python3\nCOPY train /usr/local/bin/", install
    )
    return lambda faults, more="": make_image(f'ENV FAULTS="{faults}"\n{more}', base=parent)


def test_the_whole_gate_approves_our_cpu_image(cpu_image, tmp_path):
    verdict = check(cpu_image, tmp_path, timeout=3600)
    assert (findings(verdict), verdict.decision) == ({}, "approved"), explained(verdict)
    ran = {result.id for result in verdict.with_outcome("passed")}
    do_not_apply = {"training.thresholds", "model.files", "training.torchrun", "training.mpi"}
    groups = ("contract", "training", "model")
    assert ran >= {result.id for result in verdict.checks if result.group in groups} - do_not_apply
    assert ran >= {"compat.bundled", "image.frameworks"}
    assert verdict.proven == ("starts", "trains", "loads")
    assert len({job.name for job in verdict.jobs}) == len(verdict.jobs)
    assert verdict["model.loads"].jobs == verdict["training.mnist"].jobs
    # The models were loaded together, and each check still names only its own training.
    trainings = {"mnist", "two-hosts", "parameter-server", "mirrored"}
    assert all(trainings & set(verdict[f"training.{name}"].jobs) == {name} for name in trainings)


def test_a_plain_launcher_has_no_fault_but_what_it_leaves_out(launcher_with, tmp_path):
    verdict = check(launcher_with(""), tmp_path, *only("contract", "training", "model"))
    assert findings(verdict) == {"contract.failure": "warned", "contract.requirements": "failed"}, explained(
        verdict
    )
    assert (verdict.image.kind, verdict["training.mnist"].problem) == (
        "script-mode",
        "The image has no framework for which there is an MNIST script.",
    )
    assert all(verdict[name].could_not_check for name in ("training.job", "model.present", "model.inspect"))
    assert verdict.unproven["trains"].startswith("Nothing was trained")


def test_each_fault_of_a_launcher_trips_its_own_check(launcher_with, tmp_path):
    faults = "splits-words wrong-channel always-zero deaf wipes-checkpoints hides-stderr"
    names = ("hyperparameters", "channels", "failure", "exit-status", "sigterm", "spot", "metrics")
    expected = {f"contract.{name}": "warned" if name == "sigterm" else "failed" for name in names}
    verdict = check(launcher_with(faults), tmp_path, *only(*expected))
    assert findings(verdict) == expected, explained(verdict)
    assert "--words 'two  words' arrives as 'two'" in verdict["contract.hyperparameters"].problem


def test_a_lost_sigterm_rejects_once_the_policy_declares_spot(launcher_with, tmp_path):
    verdict = check(launcher_with("deaf"), tmp_path, *only("contract.sigterm"), policy="job.spot = true")
    assert findings(verdict) == {"contract.sigterm": "failed"}


def test_one_fault_that_stops_every_script_costs_one_job(launcher_with, tmp_path):
    policy = "image.kind = 'script-mode'"
    verdict = check(launcher_with("phones-home"), tmp_path, *only("contract", "training"), policy=policy)
    assert {result.id for result in verdict.with_outcome("failed")} == {"training.job", "contract.isolation"}
    assert len(verdict.jobs) == 1


@pytest.mark.parametrize(
    ("instruction", "kind"),
    [
        ('ENTRYPOINT ["/usr/bin/env", "A=1"]', "script-mode"),
        ('ENTRYPOINT ["/bin/sh", "-c", "echo weights > /opt/ml/model/model.txt"]', "algorithm"),
    ],
    ids=["wraps", "bypasses"],
)
def test_an_entrypoint_is_tried_to_learn_what_it_does_with_the_launcher(
    launcher_with, tmp_path, instruction, kind
):
    verdict = check(
        launcher_with("", instruction), tmp_path, *only("image.starts", "training.job", "model.present")
    )
    assert (verdict.image.kind, verdict.decision) == (kind, "approved"), explained(verdict)
    assert verdict["training.job"].could_not_check == (kind == "script-mode")


def test_a_cpu_build_that_is_promised_a_gpu_is_caught_training_on_the_cpu(cpu_image):
    class GpuThatIsNeverUsed:
        has_gpu = True

        def start_job(self, request, options):
            return start_job(request, replace(options, gpus=False))

    policy = Policy(image=ImageRules(gpu=True))
    verdict = check_image(cpu_image, policy=policy, only=["gpu"], service=GpuThatIsNeverUsed())
    assert findings(verdict) == {"gpu.training": "failed", "gpu.libraries": "failed"}, explained(verdict)
    assert verdict["gpu.training"].problem.endswith("device:CPU:0.")
    assert "built for the CPU alone" in verdict["gpu.libraries"].problem
