"""What the last release trained must load in this image, and predict as it did."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import CouldNotCheck, Failed, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.last_release import baseline_of, both_artifacts, compare
from traingate.checks.evidence.loading import (
    SET_MODEL_LOAD,
    has_loader,
    library_errors,
    load_in,
    loadable_models,
    run_teams_command,
)
from traingate.checks.evidence.main_job import has_own_job
from traingate.checks.evidence.mnist_jobs import one_host
from traingate.checks.evidence.mnist_models import low_scores, mnist_artifact, scores_of
from traingate.checks.evidence.profile import profile, require_python_starts
from traingate.checks.evidence.trainable import trainable
from traingate.probes.diagnosis import explain, known_break
from traingate.verdict.records import Finding

if TYPE_CHECKING:
    from traingate.artifacts import Model, ModelArchive
    from traingate.probes.models import LoadedModel

_OR_PROVE_IT = "If your own code already copes, prove that with model.load in the policy."


class Move(NamedTuple):
    """One of the last release's models, in the image that saved it and in this one."""

    model: "Model"
    there: "LoadedModel"
    here: "LoadedModel | None"
    """None if this image has no framework for it."""


def _old_artifacts(subject: Subject) -> list["ModelArchive"]:
    """The main job's, and MNIST's in each further framework that both images have."""
    baseline, main = baseline_of(subject), both_artifacts(subject)[0]
    common = (
        [] if has_own_job(subject) else [each for each in trainable(baseline) if each in trainable(subject)]
    )
    others = [mnist_artifact(baseline, one_host(each)) for each in common]
    return [main, *(each for each in others if each is not None and each is not main)]


@shared
def moves(subject: Subject) -> list[Move]:
    baseline = baseline_of(subject)
    old = [(archive, model) for archive in _old_artifacts(subject) for model in _loadable(subject, archive)]
    if not old:
        return []
    require_python_starts(subject, Failed)
    if problem := profile(subject).why_no_probes:
        raise CouldNotCheck(problem)
    load = partial(load_in, on_mnist=not has_own_job(subject))
    kept = [pair for pair in old if has_loader(subject, pair[1])]
    here = iter(load(subject, kept) if kept else ())
    return [
        Move(model, there, next(here) if has_loader(subject, model) else None)
        for (_, model), there in zip(old, load(baseline, old, twice=True), strict=True)
    ]


def _loadable(subject: Subject, archive: "ModelArchive") -> list["Model"]:
    from traingate.artifacts import Model

    # Whatever serves the model needs its scaler too.
    scalers = [
        Model(name, "pickle", (name,)) for name, role in archive.companions.items() if role == "preprocessor"
    ]
    try:
        return [*loadable_models(baseline_of(subject), archive), *scalers]
    except CouldNotCheck:
        if subject.policy.model.load:
            return []
        raise


def _refusal(move: Move) -> tuple[str, str] | None:
    """The problem and the remedy, if what worked in the last release does not work here."""
    from traingate.probes.models import loaders_for

    model, there, here = move
    if not there.ok:
        return None
    if here is None:
        title = loaders_for(model)[0].title
        return f"The baseline's {model.path} needs {title}, which this image no longer has.", ""
    if not here.ok:
        return f"The baseline's {here.problem}", here.remedy
    if here._refusal and not there._refusal:
        cause, remedy = explain(here._refusal, model.kind, there.versions, here.versions)
        return f"The baseline's {model.path} no longer loads as it did: {cause}", f"{remedy} {_OR_PROVE_IT}"
    return None


def _change(move: Move) -> tuple[str, str] | None:
    from traingate.probes.predictions import difference

    model, there, here = move
    if not (here and here.ok and there.ok and there.outputs):
        return None
    if not here.outputs:
        cause, remedy = explain(
            here.error or "it has nothing to call", model.kind, there.versions, here.versions
        )
        return f"The baseline's {model.path} loads here, but no longer predicts: {cause}", remedy
    half = any(weight.dtype.endswith("float16") for weight in model.weights)
    pairs = [(there.outputs, here.outputs), (there._other_outputs, here._other_outputs)]
    found = next(filter(None, (difference(*pair, half_precision=half) for pair in pairs)), "")
    if not (found and there._repeats):
        return None
    versions = [
        f"{name} {version} to {here.versions[name]}"
        for name, version in there.versions.items()
        if here.versions.get(name, version) != version
    ]
    return (
        f"The baseline's {model.path} predicts otherwise in this image: {found}."
        + (f" The image went from {', '.join(versions)}." if versions else ""),
        "Keep the release that saved it, or train it again in this image before anything serves it from here.",
    )


def _state(move: Move) -> str:
    if move.here is None or not move.here.ok:
        return "does not load"
    is_compared = move.there.outputs and move.here.outputs and move.there._repeats
    return "predicts the same" if is_compared else move.here._state


def _faults_of_teams_command(subject: Subject) -> tuple[list[Finding], str]:
    try:
        run_teams_command(subject, both_artifacts(subject)[0], "On the baseline's artifact, model.load")
    except Failed as fault:
        known = known_break(fault.logs)
        problem = f"{fault.problem}\nThe cause: {known.cause}." if known else fault.problem
        return [finding("model.load", problem, known.remedy if known else "", harm=True)], fault.logs
    return [], ""


@check(
    "baseline.model",
    "the last release's model loads in this image, and predicts the same",
    remedy="Keep the framework version that old models need, or convert them before this release.",
    needs=[moves],
)
def test_model(subject: Subject) -> str:
    """Loads what the baseline's job saved in both images, and gives it the same input in each, since a library such
    as scikit-learn loads a model of another release with only a warning. In script mode with no job in the policy,
    that is the MNIST model of each framework that both images have, which must also keep to
    `thresholds.mnist_accuracy`. The check fails if a model loads only in the baseline, or predicts otherwise here.
    That means that over 1% of its output values differ by more than 0.1% of the largest, or by more than 5% for
    16-bit weights. If the policy has `model.load`, that command decides whether the old artifact loads. The key is
    the model's path, or `model.load`."""
    all_moves, has_command = moves(subject), bool(subject.policy.model.load)
    findings, logs = _faults_of_teams_command(subject) if has_command else ([], "")
    for move in all_moves:
        refusal = None if has_command else _refusal(move)
        fault = refusal or _change(move)
        here = "does not load" if refusal else "predicts otherwise" if fault else _state(move)
        compare(
            "baseline.model",
            move.model.path,
            move.there._state if move.there.ok else "does not load",
            here,
            worse=bool(fault),
        )
        findings += [finding(move.model.path, *fault, harm=True)] if fault else []
    loaded = [move.here for move in all_moves if move.here]
    if not has_own_job(subject):
        blamed = {found.key for found in findings}
        findings += [found for found in low_scores(subject, scores_of(loaded)) if found.key not in blamed]
    raise_findings(findings, logs=logs or library_errors(loaded))
    working = [move for move in all_moves if move.here and move.here.ok]
    if not (working or has_command):
        problem = all_moves[0].there.problem.replace("this image", "the baseline")
        raise CouldNotCheck(problem, SET_MODEL_LOAD)
    notes = [f"{move.model.path} {_state(move)}" for move in working[:10]]
    return ", ".join(["model.load exited 0"] * has_command + notes)
