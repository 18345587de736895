"""A Keras model must come through being pickled, and through being shrunk for the browser."""

from typing import Any

from traingate.bundled import MNIST_DIR
from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import NotApplicable, NotRun, Warned, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.kind import takes_probes
from traingate.checks.evidence.mnist_jobs import one_host
from traingate.checks.evidence.mnist_models import (
    KERAS_CONVERSIONS,
    KERAS_KINDS,
    mnist_artifact,
    mnist_models,
)
from traingate.checks.evidence.profile import require_framework
from traingate.daemon.containers import Mount
from traingate.frameworks.tensorflow import TENSORFLOW
from traingate.probes.runner import copy_for_container, run_probe

_MOUNT = "/.traingate/conversions"


@shared
def conversions(subject: Subject) -> dict[str, dict[str, Any]]:
    """By the model's path. In script mode the model is MNIST's, whose accuracy can be measured."""
    require_framework(subject, TENSORFLOW)
    on_mnist = takes_probes(subject)
    archive = mnist_artifact(subject, one_host(TENSORFLOW)) if on_mnist else artifact(subject)
    if archive is None or archive.errors:
        raise NotRun(f"There is no sound model to try ({'training.mnist' if on_mnist else 'model.inspect'}).")
    models = [model for model in archive.models if model.kind in KERAS_KINDS and model.has_architecture]
    if not models:
        raise (NotRun if on_mnist else NotApplicable)("The artifact holds no Keras model.")
    loaded = mnist_models(one_host(TENSORFLOW), subject) if on_mnist else []
    done = {model.path: dict(model._examined) for model in loaded if model._examined}
    if done.keys() == {model.path for model in models}:
        return done
    folder = subject.folder("conversions")
    archive.extract(folder / "model", nested=True)
    copy_for_container(MNIST_DIR / "data" / "test.npz", folder / "digits.npz")
    request = {
        "models": [{"path": f"{_MOUNT}/model/{model.path}", "kind": model.kind} for model in models],
        "digits": f"{_MOUNT}/digits.npz" if on_mnist else None,
    }
    with subject.dispatcher.slot():
        answer = run_probe(
            subject.image.id,
            KERAS_CONVERSIONS,
            request,
            mounts=[Mount(folder, _MOUNT)],
            environment=subject.policy.job.environment,
            timeout=subject.policy.thresholds.probe_seconds,
        )
    return {model.path: found for model, found in zip(models, answer["models"], strict=True)}


@check(
    "model.round-trip",
    "a Keras model survives being turned into bytes and back",
    remedy="Check that Keras and h5py are versions that go together, and that custom layers are registered.",
    needs=[conversions],
)
def test_round_trip(subject: Subject) -> str:
    """Turns each Keras model into bytes and back, in the image. In script mode it tries the MNIST model, and fails
    unless the weights and the predictions stay the same, bit for bit. Otherwise it tries the main job's models,
    which may never need this, so changed weights or an error are only a warning. The key is the model's path. The
    check is skipped if the image has no TensorFlow."""
    findings, harm = [], takes_probes(subject)
    for path, found in conversions(subject).items():
        if error := found["round_trip"].get("error"):
            problem = f"{path} does not survive the bytes round trip: {error[:2000]}"
            findings.append(finding(path, problem, harm=harm))
        elif not found["round_trip"]["same"]:
            problem = f"{path} has other weights or predictions after the bytes round trip."
            findings.append(finding(path, problem, harm=harm))
    raise_findings(findings)
    return ", ".join(conversions(subject))


@check(
    "model.quantization",
    "MNIST's model keeps its accuracy with 8-bit weights",
    remedy="Check the image's NumPy and Keras, or raise thresholds.quantization_loss.",
    needs=[conversions],
)
def test_quantization(subject: Subject) -> str:
    """In a script-mode image with TensorFlow, rounds the MNIST model's weights to 8 bits, as `traingate export -q`
    does. It warns if that cannot be done, or if the accuracy falls by more than `thresholds.quantization_loss` (one
    percentage point by default). It never fails, as training does not depend on this."""
    one_host(TENSORFLOW).require_applies(subject)
    path, found = next((path, found["quantization"]) for path, found in conversions(subject).items())
    if error := found.get("error"):
        raise Warned(f"{path} cannot be quantized: {error[:2000]}")
    change = f"{found['before']:.1%} to {found['after']:.1%}"
    if round(found["before"] - found["after"], 9) > subject.policy.thresholds.quantization_loss:
        raise Warned(f"With 8-bit weights, the accuracy of {path} falls from {change}.")
    return f"accuracy {change}"
