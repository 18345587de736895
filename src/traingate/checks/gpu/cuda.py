"""A GPU image that cannot use its GPU trains on the CPU, slowly, and reports no error."""

from pathlib import Path
from typing import Any

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, NotApplicable, NotRun, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import request_for, run_request
from traingate.checks.evidence.kind import takes_probes
from traingate.checks.evidence.probe_jobs import seen_by
from traingate.checks.evidence.profile import missing_gpu, profile, require_python_starts
from traingate.probes.inside import gpu_script
from traingate.probes.runner import run_probe

_OR_WAIVE = "waive `gpu` in the policy; if this is no GPU image, set image.gpu = false there."


def _require_gpu_image(subject: Subject) -> str:
    if evidence := profile(subject).gpu_evidence:
        return f"This is a GPU image ({evidence})"
    raise NotApplicable("This is not a GPU image.")


def _probe(subject: Subject, task: str) -> dict[str, Any]:
    timeout = subject.policy.thresholds.probe_seconds
    with subject.dispatcher.slot():
        return run_probe(
            subject.image.id,
            gpu_script.__name__,
            {"task": task},
            environment=subject.policy.job.environment,
            timeout=timeout,
            gpus=task == "train",
        )


@shared
def cuda_libraries(subject: Subject) -> dict[str, Any]:
    why = _require_gpu_image(subject)
    require_python_starts(subject, NotRun)
    if not profile(subject).python:
        raise NotRun(
            f"{why}, but it has no Python to load its libraries with.", f"Test that yourself and {_OR_WAIVE}"
        )
    return _probe(subject, "libraries")


@check(
    "gpu.libraries",
    "the CUDA libraries load",
    remedy="Install the framework's GPU build with the CUDA libraries that it was built for, as "
    "`pip install tensorflow[and-cuda]` does. If this is no GPU image, set image.gpu = false in the policy.",
    needs=[cuda_libraries],
)
def test_libraries(subject: Subject) -> str:
    """Loads the CUDA libraries of a GPU image, for which it needs no GPU. It fails if the framework is built for the
    CPU alone, or if a library that it uses does not load. The key is the library's name. If no CUDA library is found
    to load, the verdict is undecided. The check is skipped if this is not a GPU image."""
    answer = cuda_libraries(subject)
    if "cpu_build" in answer:
        raise Failed(
            f"{_require_gpu_image(subject)}, but its {answer['cpu_build']} is built for the CPU alone."
        )
    raise_findings(
        finding(name, f"The CUDA library {name} does not load: {problem}", harm=True)
        for name, problem in answer["errors"].items()
        if problem
    )
    if not answer["errors"]:
        raise NotRun(
            f"{_require_gpu_image(subject)}, but no CUDA library was found in it to load.",
            f"If its program links them statically, {_OR_WAIVE}",
        )
    return ", ".join(answer["errors"])


@shared
def gpu_steps(subject: Subject) -> dict[str, Any]:
    why = _require_gpu_image(subject)
    if problem := missing_gpu(subject):
        raise NotRun(
            f"{why}, and was not tested on a GPU. {problem}", f"Check it where there is a GPU, or {_OR_WAIVE}"
        )
    known = {"tensorflow", "torch"} & profile(subject).frameworks.keys()
    if known and takes_probes(subject):
        request = request_for(subject, script=Path(gpu_script.__file__), instance_type="local_gpu")
        return seen_by(run_request(subject, "gpu", request), "A job that trains on the GPU")
    if known and not subject.dispatcher.service:
        return _probe(subject, "train")
    raise NotRun(
        f"{why}, but only TensorFlow and PyTorch can be made to show their device, and on the service only "
        "in script mode.",
        f"Add a test of your own, and {_OR_WAIVE}",
    )


@check(
    "gpu.training",
    "training really runs on the GPU",
    remedy="Check that the driver is new enough for the image's CUDA, and that the image does not hide the "
    "GPU with CUDA_VISIBLE_DEVICES.",
    needs=[gpu_steps],
    essential=True,
)
def test_training(subject: Subject) -> str:
    """Trains a small convolution in TensorFlow or PyTorch, and fails if the gradient was not computed on the GPU or
    the loss does not fall below 0.01. The verdict on a GPU image is undecided if the machine has no GPU, or the
    image has neither framework. The check is skipped if this is not a GPU image."""
    steps = gpu_steps(subject)
    if "GPU:" not in steps["device"] and not steps["device"].startswith("cuda"):
        raise Failed(f"The container was given a GPU, but training ran on {steps['device']}.")
    if not steps["loss"] < 0.01:
        raise Failed(f"Training ran on {steps['device']}, but its loss stayed at {steps['loss']}.")
    return f"on {steps['device']}"
