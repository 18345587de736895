"""Make goldens in an image, and keep them only if they replay there."""

import base64
import datetime
import gzip
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from traingate import __version__
from traingate.daemon.containers import Mount
from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError, UndecidedError, UsageError
from traingate.frameworks import FRAMEWORKS
from traingate.goldens.compare import has_nan
from traingate.goldens.files import SUFFIX, Golden, new_golden, write_golden
from traingate.goldens.replay import replay_goldens, require_imported
from traingate.goldens.sources import Recording, prepare
from traingate.goldens.values import conform
from traingate.probes.diagnosis import explain
from traingate.probes.runner import run_probe
from traingate.serialization.pytree.arrays import tree_from_json, tree_to_json

__all__ = ["Recording", "record_goldens"]

_MOUNT = "/.traingate/sources"


def record_goldens(
    image: str, recordings: Sequence[Recording], *, overwrite: bool = False, timeout: float = 600
) -> list[Golden]:
    """Make a golden of each recording in the image, and check that it replays there.

    Write all of them, or none.
    """
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    paths = [_path_for(recording, today) for recording in recordings]
    _check_free(paths, overwrite)
    with Workspace() as workspace:
        sources = workspace.folder("sources")
        prepared = [
            prepare(recording, workspace.folder(f"sources/{number}"), f"{_MOUNT}/{number}")
            for number, recording in enumerate(recordings)
        ]
        request = {"tasks": [each.task for each in prepared]}
        mounts = [Mount(sources, _MOUNT)]
        answer = run_probe(
            image, "traingate.probes.inside.goldens.record", request, mounts=mounts, timeout=timeout
        )
    goldens = []
    for recording, path, (task, framework, saved_by), made in zip(
        recordings, paths, prepared, answer["results"], strict=True
    ):
        require_imported(image, framework, made)
        versions = {**made["versions"], "traingate": __version__}
        if "error" in made:
            raise _failure(recording, made, explain(made["error"], task["kind"], saved_by, versions))
        facts = {"recorded": today, "versions": versions, "saved_by": saved_by}
        goldens.append(_assemble(recording, path, {**made, **facts}))
    _prove(image, goldens, timeout)
    _check_free(paths, overwrite)
    for golden in goldens:
        write_golden(golden)
    return goldens


def _path_for(recording: Recording, today: str) -> Path:
    output = Path(recording.output)
    return output if output.suffix == SUFFIX else output / f"{recording.label}-{today}{SUFFIX}"


def _check_free(paths: list[Path], overwrite: bool) -> None:
    for path in paths:
        if paths.count(path) > 1:
            raise UsageError(f"Two recordings would both be {path}.", "Give each a name of its own.")
        if path.is_dir() or any(parent.is_file() for parent in path.parents):
            raise UsageError(
                f"Cannot write {path}.", f"Give --output a folder, or a file ending in {SUFFIX}."
            )
        if os.path.lexists(path) and not overwrite:
            raise UsageError(f"{path} exists.", "Choose another --name, or pass --overwrite to replace it.")


def _failure(recording: Recording, made: Mapping[str, Any], diagnosis: tuple[str, str]) -> TraingateError:
    if made["misuse"]:
        return UsageError(f"Cannot record {recording.source}: {made['error'].partition(': ')[2]}.")
    if not recording.is_script:
        return TraingateError(f"Cannot record {recording.source}: {diagnosis[0]}", diagnosis[1])
    where = f", line {made['line']}" if made["line"] else ""
    remedy = "The script runs alone in the image, with no network."
    if "No module named 'jax" in made["error"]:
        remedy = "Record in an image with JAX: `traingate build cpu --requirements FILE`, with jax in FILE."
    lacks_framework = any(f"No module named '{each.module}'" in made["error"] for each in FRAMEWORKS)
    return (UndecidedError if lacks_framework else TraingateError)(
        f"Cannot record {recording.source}{where}: {made['error'][:2000]}", remedy
    )


def _assemble(recording: Recording, path: Path, made: Mapping[str, Any]) -> Golden:
    outputs = tree_from_json(made["outputs"])
    if recording.expected is not None:
        outputs = conform(recording.expected, outputs)
    if has_nan(outputs):
        raise TraingateError(
            f"The outputs of {recording.source} hold NaN, which would prove nothing at replay.",
            "Record with inputs in the range that the model was trained on.",
        )
    named_by_output = path.stem if Path(recording.output).suffix == SUFFIX else None
    fields = {
        "name": recording.name or named_by_output or recording.label,
        "atol": recording.atol,
        "rtol": recording.rtol,
        "imports": list(recording.imports),
        "outputs": tree_to_json(outputs),
        # The tar's padding is most of a small model.
        "model": base64.b64encode(gzip.compress(base64.b64decode(made["model"]), 6, mtime=0)).decode(),
    }
    try:
        return new_golden(path, {**made, **fields})
    except ValueError as error:
        raise UsageError(f"Cannot record {recording.source}: {error}.") from error


def _prove(image: str, goldens: list[Golden], timeout: float) -> None:
    """A new container, since classes that a script registered would be gone at any later replay."""
    for replay in replay_goldens(image, goldens, timeout=timeout):
        if replay.outcome == "not-run":
            raise UndecidedError(replay.problem, replay.remedy)
        if not replay.passed:
            remedy = (
                "Layers of your own must come from a module of the image (--import), or use --format savedmodel."
                if replay.outcome == "does-not-load"
                else "The model must give the same outputs every time, and --expected must match them."
            )
            problem = f"Nothing was written, as the golden fails in the image that made it. {replay.problem}"
            raise TraingateError(problem, remedy)
