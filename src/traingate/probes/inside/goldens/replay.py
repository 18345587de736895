"""The probe that runs goldens' models. The host compares the outputs."""

from __future__ import annotations

import tempfile
from contextlib import suppress
from typing import Any

from traingate.probes.inside.entry import use_spares
from traingate.probes.inside.tasks import Note, answer_each

_MAX_UNPACKED_BYTES = 2 * 10**9


def run(request: dict[str, Any]) -> dict[str, Any]:
    return answer_each(request["tasks"], _replay)


def _replay(task: dict[str, Any], adapters: list[Any], note: Note) -> dict[str, Any]:
    if task.get("compute"):
        with suppress(Exception):  # The host then asks again, in a container of its own.
            adapters[0].compute()
            note(computed=True)
    use_spares()
    from traingate.probes.inside.loaders import load
    from traingate.serialization.directory import deserialize_directory
    from traingate.serialization.extraction import Limits
    from traingate.serialization.pytree.arrays import tree_from_json, tree_to_json

    note(step="unpack")
    with tempfile.TemporaryDirectory() as scratch:
        folder = deserialize_directory(task["model"], scratch, limits=Limits(total_bytes=_MAX_UNPACKED_BYTES))
        note(step="load")
        files = [str(folder / name) for name in task["files"]]
        loaded = load(adapters, str(folder / task["model_path"]), task["kind"], files=files, **task["call"])
        note(step="predict")
        return {"outputs": tree_to_json(loaded.predict_tree(tree_from_json(task["inputs"])))}
