"""What the MNIST jobs saved, loaded in the image and tried on held-out digits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from traingate.checks.core.outcomes import Failed, finding, raise_findings
from traingate.checks.core.pool import if_begun, leaving_out_jobs, shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.loading import has_loader, library_errors, load_faults, load_in
from traingate.checks.evidence.mnist_jobs import Mode, one_host, two_host_modes
from traingate.checks.evidence.trainable import trainable
from traingate.verdict.records import Finding

if TYPE_CHECKING:
    from traingate.artifacts import ModelArchive
    from traingate.probes.models import LoadedModel

KERAS_KINDS = ("keras", "keras-h5")
KERAS_CONVERSIONS = "traingate.probes.inside.keras_conversions"


def mnist_artifact(subject: Subject, mode: Mode) -> "ModelArchive | None":
    from traingate.artifacts import ModelArchive

    result = mode(subject)
    if not result.succeeded or (path := result.model_path) is None:
        return None
    if mode.is_main_job(subject):
        return artifact(subject)
    return subject.pool.once((mnist_artifact, mode, subject), "artifact", lambda: ModelArchive(path))


def mnist_models(mode: Mode, subject: Subject) -> list["LoadedModel"]:
    def load() -> list["LoadedModel"]:
        mode(subject)
        with leaving_out_jobs():
            together = _models_of_begun_jobs(subject)
        return together[mode] if mode in together else _load_together(subject, [mode]).get(mode, [])

    return subject.pool.once((mnist_models, mode, subject), f"{mode.name} models", load)


@shared
def _models_of_begun_jobs(subject: Subject) -> dict[Mode, list["LoadedModel"]]:
    """Importing a framework takes far longer than loading these, so they wait for each other."""
    modes = [*map(one_host, trainable(subject)), *two_host_modes(subject)]
    return _load_together(subject, [mode for mode in modes if mode.framework and if_begun(mode, subject)])


def _load_together(subject: Subject, modes: Sequence[Mode]) -> dict[Mode, list["LoadedModel"]]:
    archives = {mode: archive for mode in modes if (archive := mnist_artifact(subject, mode))}
    chosen = [
        (it, model) for it in archives.values() for model in it.latest_models if has_loader(subject, model)
    ]
    examiners = dict.fromkeys(KERAS_KINDS, KERAS_CONVERSIONS)
    models = load_in(subject, chosen, on_mnist=True, examiners=examiners) if chosen else []
    return {mode: [m for m in models if m.location == archive.location] for mode, archive in archives.items()}


def scores_of(models: Sequence["LoadedModel"]) -> dict[str, float]:
    """A state dict beside the model has none."""
    return {model.path: model.accuracy for model in models if model.ok and model.tensors is None}


def low_scores(subject: Subject, scores: dict[str, float]) -> list[Finding]:
    least = subject.policy.thresholds.mnist_accuracy
    return [
        finding(path, f"{path} gets {score:.1%} of the held-out digits right, under {least:.1%}.", harm=True)
        for path, score in scores.items()
        if score < least
    ]


def require_accuracy(subject: Subject, models: Sequence["LoadedModel"]) -> str:
    scores = scores_of(models)
    raise_findings([*load_faults(models), *low_scores(subject, scores)], logs=library_errors(models))
    if not scores:
        raise Failed("The artifact holds no model that can be loaded.")
    return f"accuracy {min(scores.values()):.1%}"
