"""Group files into the models that they may be, and judge those that are not what their names claim."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from traingate.artifacts import names
from traingate.artifacts.findings import Finding, finding
from traingate.artifacts.records import Kind, Model
from traingate.artifacts.scan import File
from traingate.artifacts.sniff import DESCRIPTIONS, Content

_KINDS: dict[Content, Kind] = {"hdf5": "keras-h5", "zip": "keras", "kerasjs": "kerasjs"}
_PROMISED: dict[str, Content] = {".h5": "hdf5", ".hdf5": "hdf5", ".keras": "zip"}
_SAVEDMODEL_PARTS = {"variables", "assets", "assets.extra", "fingerprint.pb", "keras_metadata.pb"}
_PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib"}
OTHER_MODEL_SUFFIXES = _PICKLE_SUFFIXES | {
    *(".bin", ".bst", ".ckpt", ".gguf", ".model", ".onnx", ".pb", ".pt", ".pth", ".safetensors", ".tflite"),
}
_MISLEADING_SUFFIXES = {*_PROMISED, *_PICKLE_SUFFIXES, ".pb", ".pt", ".pth", ".onnx", ".json", ".txt", ".zip"}


@dataclass(frozen=True)
class Candidate:
    path: str
    kind: Kind
    files: dict[str, File]
    """The first is the one that describes the model."""


def find_candidates(files: Mapping[str, File]) -> list[Candidate]:
    free = dict(sorted(files.items()))
    candidates = [*_saved_models(free), *_checkpoints(free)]
    candidates += [
        Candidate(name, _KINDS[f.content], {name: f}) for name, f in free.items() if f.content in _KINDS
    ]
    return sorted(candidates, key=lambda candidate: candidate.path)


def _saved_models(free: dict[str, File]) -> Iterator[Candidate]:
    """Like `_checkpoints`, this takes the files that it uses out of `free`."""
    parts: dict[str, list[str]] = defaultdict(list)
    for name in free:
        steps = name.split("/")
        for depth in (depth for depth, step in enumerate(steps) if step in _SAVEDMODEL_PARTS):
            parts["/".join(steps[:depth])].append(name)
    graphs = {posixpath.dirname(name): name for name in free if posixpath.basename(name) == "saved_model.pb"}
    copies = {free[name].sha256 for name in graphs.values()}
    for name, file in free.items():
        if file.content == "savedmodel" and file.sha256 not in copies:
            graphs.setdefault(posixpath.dirname(name), name)
    # Innermost first, since a SavedModel may keep another among its assets.
    for folder, graph in sorted(graphs.items(), reverse=True):
        owned = {name: free.pop(name) for name in [graph, *parts[folder]] if name in free}
        yield Candidate(folder or ".", "savedmodel", owned)


def _checkpoints(free: dict[str, File]) -> Iterator[Candidate]:
    shards: dict[str, list[str]] = defaultdict(list)
    for name in free:
        if match := names.SHARD.fullmatch(name):
            shards[match[1]].append(name)
    indexed = [
        name.removesuffix(".index")
        for name, file in free.items()
        if name.endswith(".index") and (file.content in ("table", "empty") or name[:-5] + "meta" in free)
    ]
    for prefix in sorted({*shards, *indexed}):
        parts = [f"{prefix}.index", *shards[prefix], f"{prefix}.meta"]
        yield Candidate(prefix, "checkpoint", {name: free.pop(name) for name in parts if name in free})


def check_orphans(models: Sequence[Model], files: Mapping[str, File]) -> Iterator[Finding]:
    """A SavedModel that has lost its graph would otherwise pass as a sound checkpoint."""
    for model in models:
        if model.kind == "checkpoint" and f"/{model.path}".endswith("/variables/variables"):
            graph = model.path.removesuffix("variables/variables") + "saved_model.pb"
            if f"{graph}txt" not in files:
                problem = f"{model.path} holds a SavedModel's weights, but {graph} is missing."
                yield finding("model.incomplete", problem, model.path)


def check_name(name: str, file: File, kind: Kind | None) -> Iterator[Finding]:
    """Judge a file that stands alone. `kind` is the model that it turned out to be, if any."""
    suffix, what = names.suffix(name), DESCRIPTIONS[file.content]
    promised = _PROMISED.get(suffix)
    modelish = promised or suffix in OTHER_MODEL_SUFFIXES or posixpath.basename(name) == "graph.pbtxt"
    if file.content == "empty" and modelish:
        yield finding("model.empty", f"{name} is empty.", name)
    elif file.content == "lfs-pointer" and modelish:
        yield finding("model.incomplete", f"{name} is {what}.", name, "Run `git lfs pull`, and pack again.")
    elif promised and file.content == "unknown":
        yield finding("model.corrupt", f"{name} does not begin as {DESCRIPTIONS[promised]} does.", name)
    elif (promised or (kind and suffix in _MISLEADING_SUFFIXES)) and file.content != promised:
        yield finding("model.misleading-name", f"{name} is {what}, which its name does not suggest.", name)
    if file.content == "pickle" or (suffix in _PICKLE_SUFFIXES and file.size and not kind):
        yield finding(
            "model.runs-code", f"{name} is a pickle, which can run any code when it is loaded.", name
        )
