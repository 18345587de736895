"""Load saved models inside an image, with no network, and predict with them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from traingate.artifacts import Model, ModelArchive
from traingate.artifacts.formats import FORMATS
from traingate.daemon.containers import Mount
from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError
from traingate.frameworks import FRAMEWORKS, loaders_of
from traingate.frameworks.records import Framework
from traingate.probes.loaded import LoadedModel, ModelLoadError, read_answer
from traingate.probes.runner import run_tasks
from traingate.probes.tasks import with_frameworks

__all__ = ["LoadedModel", "ModelLoadError", "load_model", "load_models"]

Artifact = ModelArchive | str | os.PathLike[str]
_MOUNT = "/.traingate/models"


def load_model(
    image: str,
    artifact: Artifact,
    model: str | None = None,
    *,
    inputs: Any = None,
    labels: Any = None,
    **options: Any,
) -> LoadedModel:
    """Load one model in the image and predict with it, or raise ModelLoadError.

    `model` is its path in the artifact, or its kind. `options` are the other keywords of `load_models`.
    """
    __tracebackhide__ = True
    (loaded,) = load_models(image, artifact, [model], inputs=inputs, labels=labels, **options)
    if not loaded.ok:
        raise ModelLoadError(loaded.problem, loaded.remedy)
    if inputs is not None and loaded.tensors is not None:
        _ = loaded.predictions  # It raises, and says why there are none.
    if loaded.non_finite:
        origin = "The input was made up; pass inputs= to be sure." if inputs is None else ""
        warnings.warn(f"{loaded.non_finite} {origin}".strip(), RuntimeWarning, stacklevel=2)
    return loaded


def load_models(
    image: str,
    artifacts: Artifact | Sequence[Artifact],
    models: Sequence[str | None] | None = None,
    *,
    inputs: Any = None,
    labels: Any = None,
    signature: str | None = None,
    input_tensor: str | None = None,
    output_tensor: str | None = None,
    environment: Mapping[str, str] | None = None,
    timeout: float = 600,
    gpus: bool = False,
) -> list[LoadedModel]:
    """Load several models, with one import of each framework. A model's failure is in its result.

    Without `models`, that is every model that has an architecture, or else every state dict. Of checkpoints it
    is only the latest, and of an artifact that mixes frameworks only those of the leading one.
    """
    __tracebackhide__ = True
    if labels is not None and inputs is None:
        raise UsageError("There are labels but no inputs.", "Pass inputs= as well.")
    given = [artifacts] if isinstance(artifacts, (ModelArchive, str, os.PathLike)) else artifacts
    archives = [item if isinstance(item, ModelArchive) else ModelArchive(item) for item in given]
    return load_each(
        image,
        [(archive, model) for archive in archives for model in _choose(archive, models)],
        inputs=inputs,
        labels=labels,
        options={"signature": signature, "input_tensor": input_tensor, "output_tensor": output_tensor},
        environment=environment,
        timeout=timeout,
        gpus=gpus,
    )


def load_each(
    image: str,
    chosen: Sequence[tuple[ModelArchive, Model]],
    *,
    inputs: Any = None,
    labels: Any = None,
    options: Mapping[str, str | None],
    twice: bool = False,
    examiners: Mapping[str, str] | None = None,
    **how: Any,
) -> list[LoadedModel]:
    """`twice` finds out whether the predictions repeat. `how` is as for `run_probe`.

    `examiners` names, by kind, a module whose `examine(task, inputs, labels)` is called once a model has
    predicted. That saves it a container and an import, and its failure is not the model's.
    """
    results = {n: refusal for n, pair in enumerate(chosen) if (refusal := _refusal(*pair))}
    archives = [archive for archive, _ in chosen]
    with Workspace() as workspace:
        folder = workspace.folder("models")
        shared = {
            "options": {"signature": None, **options},
            "inputs": _save_inputs(inputs, folder),
            "by_name": isinstance(inputs, Mapping),
            "twice": twice,
            "labels": _save_array(labels, folder / "labels.npy") if examiners else None,
        }
        tasks = {}
        for number, (archive, model) in sorted(enumerate(chosen), key=lambda entry: _rank(entry[1][1])):
            if number not in results:
                place = str(archives.index(archive))
                if not (folder / place).exists():
                    archive.extract(folder / place, nested=True)
                path, *files = (f"{_MOUNT}/{place}/{name}" for name in (model.path, *model.files))
                task = {"path": path, "files": files, "kind": model.kind, **shared}
                task["examiner"] = (examiners or {}).get(model.kind)
                tasks[number] = with_frameworks(loaders_for(model), task)
        answers = run_tasks(
            image,
            "traingate.probes.inside.predict",
            list(tasks.values()),
            mounts=[Mount(folder, _MOUNT)],
            **how,
        )
        for number, answer in zip(tasks, answers, strict=True):
            results[number] = read_answer(image, *chosen[number], answer, given_inputs=inputs is not None)
    return [
        replace(results[n], labels=None if labels is None else np.asarray(labels)) for n in sorted(results)
    ]


def loaders_for(model: Model) -> list[Framework]:
    return loaders_of(model.kind, model.files, has_architecture=model.has_architecture)


def leading_models(archive: ModelArchive) -> list[Model]:
    """What a caller means who names no model: not the scaler or the state dict beside a whole model."""
    loadable = list(filter(loaders_for, archive.latest_models))
    best = min(map(_rank, loadable), default=None)
    return [model for model in loadable if _rank(model) == best]


def _rank(model: Model) -> tuple[bool, int]:
    return not model.has_architecture, min(map(FRAMEWORKS.index, loaders_for(model)[:1]), default=-1)


def _choose(archive: ModelArchive, wanted: Sequence[str | None] | None) -> list[Model]:
    __tracebackhide__ = True
    if wanted is None:
        return leading_models(archive)

    def one(choice: str | None) -> Model:
        __tracebackhide__ = True
        if choice not in (None, *FORMATS) or any(model.path == choice for model in archive.models):
            return archive.model(choice)
        whole = [
            m for m in archive.latest_models if m.kind == choice and m.has_architecture and loaders_for(m)
        ]
        fitting = whole if choice else leading_models(archive)
        return fitting[0] if len(fitting) == 1 else archive.model(kind=choice)

    return [one(choice) for choice in wanted]


def _refusal(archive: ModelArchive, model: Model) -> LoadedModel | None:
    """What is known to be broken starts no container."""
    unloadable = LoadedModel(archive.location, model.path, model.kind)
    for found in archive.errors:
        if found.path == model.path or found.path in model.files or found.id.startswith("archive."):
            return replace(unloadable, problem=found.problem, remedy=found.remedy)
    if model.kind == "kerasjs":
        return replace(
            unloadable, problem=f"{model.path} is for keras-js.", remedy="Load the .h5 that it came from."
        )
    if not loaders_for(model):
        problem = f"{model.path} holds weights but no architecture, so only its own program can load it."
        return replace(
            unloadable, problem=problem, remedy="Save the whole model, with model.save or model.export."
        )
    return None


def _save_inputs(inputs: Any, folder: Path) -> dict[str, str] | None:
    if inputs is None:
        return None
    several = isinstance(inputs, tuple) and all(isinstance(array, np.ndarray) for array in inputs)
    named = inputs if isinstance(inputs, Mapping) else dict(enumerate(inputs if several else [inputs]))
    paths = {}
    for number, (name, values) in enumerate(named.items()):
        try:
            paths[str(name)] = _save_array(values, folder / f"input-{number}.npy")
        except ValueError as error:
            remedy = "Pass a NumPy array of numbers or text, or a dict of them by input name."
            raise UsageError(f"The inputs are not a plain array: {error}", remedy) from error
    if not paths:
        raise UsageError("The inputs are an empty dict.", "Leave inputs out to predict on made-up data.")
    return paths


def _save_array(values: Any, path: Path) -> str:
    """Return its path in the container."""
    np.save(path, np.asarray(values), allow_pickle=False)
    path.chmod(0o644)
    return f"{_MOUNT}/{path.name}"
