"""The main job's model must load in the image that trained it, and predict."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import CouldNotCheck, Failed, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.loading import (
    SET_MODEL_LOAD,
    library_errors,
    load_faults,
    load_in,
    loadable_models,
    run_teams_command,
    what_loaded,
)
from traingate.checks.evidence.main_job import main_job
from traingate.checks.evidence.mnist_jobs import one_host
from traingate.checks.evidence.mnist_models import mnist_models
from traingate.text import gist

if TYPE_CHECKING:
    from traingate.artifacts import Model
    from traingate.probes.models import LoadedModel

_EXPORT_GROWTH = 2
"""An export in another framework's format has about the parameters of its original."""


@shared
def main_models(subject: Subject) -> list["LoadedModel"]:
    archive = artifact(subject)
    if subject.policy.model.load:
        return []
    models = loadable_models(subject, archive)
    if framework := main_job(subject).framework:
        return mnist_models(one_host(framework), subject)
    return load_in(subject, [(archive, model) for model in models], on_mnist=False)


def require_predicted(saved: Sequence["Model"], loaded: Sequence["LoadedModel"]) -> str:
    from traingate.probes.models import loaders_for

    tried = [model for model in loaded if not model._missing_code]
    remedy = "Check the model for a division by zero, or have model.load try it on real input."
    non_finite = [
        finding(f"nan:{m.path}", m.non_finite, remedy, harm=False) for m in tried if m.ok and m.non_finite
    ]
    raise_findings([*load_faults(tried), *non_finite], logs=library_errors(tried))
    if not loaded:
        raise Failed("The artifact holds no model that can be loaded.")
    worked = {model.path: model for model in tried if model.outputs or model.tensors is not None}
    proven = [model for model in saved if model.path in worked]
    untried = [model for model in saved if model not in proven and loaders_for(model)]
    for model in untried:
        # An export for another runtime, or a tokenizer, takes nothing from the proof of the model beside it.
        others = [other for other in proven if loaders_for(other)[0] is not loaders_for(model)[0]]
        if not any(model.parameters <= other.parameters * _EXPORT_GROWTH for other in others):
            result = next((each for each in loaded if each.path == model.path), None)
            raise CouldNotCheck(_why_untried(model, result), SET_MODEL_LOAD)
    return "; ".join([what_loaded(list(worked.values())), *(f"{m.path} was not tried" for m in untried[:10])])


def _why_untried(model: "Model", result: "LoadedModel | None") -> str:
    from traingate.probes.models import loaders_for

    if result is None:
        return f"The image has no {loaders_for(model)[0].title} to load {model.path} with."
    if result._missing_code:
        return f"{model.path} needs code that the image's Python does not find by itself: {result._missing_code}."
    said = f" It said: {gist(result.error)}" if result.error else ""
    return f"{model.path} loads, but no input could be made up on which it predicts.{said}"


@check(
    "model.loads",
    "the model loads and predicts in the image",
    remedy="Save it in a form that this image loads with no code of yours, or set model.load in the policy.",
    needs=[main_models],
)
def test_loads(subject: Subject) -> str:
    """Loads each saved model in the image, with no network, and calls it on made-up input. The check fails if a
    model does not load, and the key is its path. Predictions that are NaN only warn (`nan:PATH`), as the input may
    be to blame. A state dict, bare safetensors and NumPy's files are only loaded as tensors. A model could not be
    checked if its architecture, its framework or a class that its pickle names is missing, or if no input can be
    made up for it. If the policy has `model.load`, that command runs instead, and must exit 0."""
    if subject.policy.model.load:
        run_teams_command(subject, artifact(subject))
        return "model.load exited 0"
    return require_predicted(artifact(subject).latest_models, main_models(subject))
