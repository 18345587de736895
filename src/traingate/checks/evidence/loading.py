"""Load models inside the image, as many as can share one import of their framework."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from traingate.bundled import MNIST_DIR
from traingate.checks.core.dispatcher import LOG_CHARACTERS
from traingate.checks.core.outcomes import CouldNotCheck, Failed, Inconclusive, NotRun, finding
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.profile import profile, require_python_starts
from traingate.errors import TraingateError
from traingate.probes.commands import run_command
from traingate.verdict.records import Finding

if TYPE_CHECKING:
    from traingate.artifacts import Model, ModelArchive
    from traingate.probes.models import LoadedModel

SET_MODEL_LOAD = "Set model.load in the policy to a command that loads it from /opt/ml/model."


def held_out_digits() -> tuple[Any, Any]:
    import numpy as np

    with np.load(MNIST_DIR / "data" / "test.npz") as digits:
        return digits["x"].astype("float32") / 255, digits["y"]


def has_loader(subject: Subject, model: "Model") -> bool:
    from traingate.probes.models import loaders_for

    return any(map(profile(subject).holds, loaders_for(model)))


def loadable_models(subject: Subject, archive: "ModelArchive") -> list["Model"]:
    """The models that this image has a framework for. The check ends if there is none."""
    from traingate.probes.models import leading_models, loaders_for

    if not archive.models:
        raise CouldNotCheck(
            "The artifact holds no model in a format that traingate can load.", SET_MODEL_LOAD
        )
    if not (leading := leading_models(archive)):
        raise CouldNotCheck(
            "The artifact holds only weights or a keras-js file, which cannot be loaded without other code.",
            SET_MODEL_LOAD,
        )
    require_python_starts(subject)
    found = profile(subject)
    if not (models := [model for model in archive.latest_models if has_loader(subject, model)]):
        raise CouldNotCheck(
            f"The artifact holds a model, but the image has no {loaders_for(leading[0])[0].title} to load it "
            f"with. {found.python.doubt if found.python else ''}".strip(),
            SET_MODEL_LOAD,
        )
    if found.why_no_probes:
        raise CouldNotCheck(found.why_no_probes, SET_MODEL_LOAD)
    return models


def load_in(
    subject: Subject, chosen: Sequence[tuple["ModelArchive", "Model"]], *, on_mnist: bool, **extras: Any
) -> list["LoadedModel"]:
    """`extras` are for `load_each`."""
    from traingate.probes.models import load_each

    inputs, labels = held_out_digits() if on_mnist else (None, None)
    policy, image = subject.policy, subject.image.id
    with subject.dispatcher.slot():
        models = load_each(
            image,
            chosen,
            inputs=inputs,
            labels=labels,
            options={"input_tensor": "x:0", "output_tensor": "y:0"} if on_mnist else {},
            **extras,
            environment=policy.job.environment,
            timeout=policy.thresholds.probe_seconds,
        )
    return [replace(model, problem=model.problem.replace(image, "this image")) for model in models]


def run_teams_command(subject: Subject, archive: "ModelArchive", what: str = "model.load") -> None:
    """End the check unless the policy's `model.load` takes this artifact."""
    policy = subject.policy
    assert policy.model.load
    folder = subject.folder("loading") / "model"
    try:
        archive.extract(folder)
    except TraingateError as error:
        raise NotRun(f"{error.problem} (model.inspect)", stopped_by="model.inspect") from error
    with subject.dispatcher.slot():
        done = run_command(
            subject.image,
            policy.model.load,
            model=folder,
            environment=policy.job.environment,
            timeout=policy.thresholds.probe_seconds,
        )
    logs = f"{done.stdout}\n{done.stderr}".strip()[-LOG_CHARACTERS:]
    if done.timed_out:
        raise Inconclusive(f"{what} did not end in time.", "Raise thresholds.probe_seconds.", logs=logs)
    if done.exit_code:
        last_words = logs.rpartition("\n")[2][-500:] or "it printed nothing"
        remedy = "Mend the model, or the command. It runs in the image, with no network and no channels."
        raise Failed(f"{what} ended with {done.ending}: {last_words}", remedy, logs=logs)


def load_faults(models: Sequence["LoadedModel"]) -> list[Finding]:
    return [finding(model.path, model.problem, model.remedy, harm=True) for model in models if not model.ok]


def library_errors(models: Sequence["LoadedModel"]) -> str:
    # XGBoost ends each error with the frames of its C library, which would crowd out the words.
    errors = [model.error.partition("\nStack trace:")[0] for model in models if not model.ok]
    return "\n\n".join(errors[:10])[-LOG_CHARACTERS:]


def what_loaded(models: Sequence["LoadedModel"]) -> str:
    return ", ".join(f"{model.path} {model._state}" for model in models[:10])
