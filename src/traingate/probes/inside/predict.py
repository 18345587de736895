"""The probe behind `load_model`: load each model, and predict on its data or on made-up input."""

from __future__ import annotations

import importlib
from contextlib import suppress
from functools import partial
from typing import Any

from traingate.probes.inside import loaders
from traingate.probes.inside.tasks import Note, answer_each

_BATCH_ROWS = 1024


def run(request: dict[str, Any]) -> dict[str, Any]:
    return answer_each(request["tasks"], _try_model)


def _try_model(task: dict[str, Any], adapters: list[Any], note: Note) -> dict[str, Any]:
    import numpy as np

    loaded = loaders.load(adapters, task["path"], task["kind"], files=task["files"], **task["options"])
    note(loader=loaded.loader, refusal=loaded.refusal)
    if loaded.tensors is not None:
        specs = {name: [str(it.dtype).split(".")[-1], list(it.shape)] for name, it in loaded.tensors.items()}
        return {"tensors": specs}
    if task["inputs"] is not None:
        note(step="predict")
        arrays = {name: np.load(path) for name, path in task["inputs"].items()}
        predict = partial(_predict_in_batches, arrays=arrays, by_name=task["by_name"])
    elif loaded.has_samples:
        note(step="sample", guessed=loaded.sample_is_a_guess)
        predict = partial(_predict_samples, samples=loaded.sample_inputs())
    else:
        return {}
    outputs = _plain(predict(loaded))
    note(step="afterwards", outputs=outputs)
    if task["twice"]:  # Dropout that is left on makes any comparison worthless.
        note(repeats=str(_plain(predict(loaded))) == str(outputs))
    others = {}
    for method, other in loaded.other_methods().items():
        with suppress(Exception):
            others[method] = _plain(predict(other))[method]
    if task["inputs"] is None and not task["options"]["signature"]:
        others.update(_sample_outputs(loaded.other_signatures()))
    note(other_outputs=others)
    if not task["examiner"]:
        return {}
    examiner = importlib.import_module(task["examiner"])
    return {"examined": examiner.examine(task, *arrays.values(), np.load(task["labels"]))}


def _predict_samples(loaded: Any, samples: Any) -> Any:
    return loaded.predict(samples)


def _sample_outputs(signatures: dict[str, Any]) -> dict[str, Any]:
    outputs = {}
    for signature, loaded in signatures.items():
        if loaded.inputs and not loaded.sample_is_a_guess:
            with suppress(Exception):
                found = _plain(loaded.predict(loaded.sample_inputs()))
                outputs.update({f"{name} of the signature {signature}": it for name, it in found.items()})
    return outputs


def _predict_in_batches(loaded: Any, arrays: dict[str, Any], *, by_name: bool) -> dict[str, Any]:
    import numpy as np

    def predict(rows: Any) -> Any:
        batch = {name: array[rows] for name, array in arrays.items()}
        return loaded.predict(batch if by_name else list(batch.values()))

    lengths = {len(array) if array.ndim else 0 for array in arrays.values()}
    batchable = loaded.inputs and all(spec.shape and spec.shape[0] is None for spec in loaded.inputs)
    if not batchable or len(lengths) > 1 or max(lengths) <= _BATCH_ROWS:
        return dict(predict(...))
    parts = [predict(slice(start, start + _BATCH_ROWS)) for start in range(0, max(lengths), _BATCH_ROWS)]
    return {name: np.concatenate([np.atleast_1d(part[name]) for part in parts]) for name in parts[0]}


def _plain(outputs: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    plain = {}
    for name, values in outputs.items():
        if values.dtype.kind in "OSU":
            texts = [it if isinstance(it, str) else bytes(it).decode(errors="replace") for it in values.flat]
            values = np.array(texts, str).reshape(values.shape)
        elif values.dtype.kind == "c":
            values = np.stack([values.real, values.imag], -1)
        elif values.dtype.kind not in "biuf" or values.dtype.name.startswith(("bfloat", "float8")):
            values = values.astype("float32")
        plain[name] = {
            "dtype": values.dtype.str,
            "shape": values.shape,
            "values": values.reshape(-1).tolist(),
        }
    return plain
