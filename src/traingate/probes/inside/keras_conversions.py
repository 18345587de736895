"""Put Keras models through the bytes round trip and through 8-bit weights, and measure what changes."""

from __future__ import annotations

from typing import Any


def run(request: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    digits = np.load(request["digits"]) if request["digits"] else None
    data = (None, None) if digits is None else (digits["x"].astype("float32") / 255, digits["y"])
    return {"models": [examine(task, *data) for task in request["models"]]}


def examine(task: dict[str, Any], inputs: Any, labels: Any) -> dict[str, Any]:
    answer = {"round_trip": _attempt(_round_trip, task, inputs)}
    if labels is not None:
        answer["quantization"] = _attempt(_quantize, task, inputs, labels)
    return answer


def _attempt(step: Any, task: dict[str, str], *arguments: Any) -> dict[str, Any]:
    from traingate.probes.inside.frameworks.tensorflow import load

    try:
        return dict(step(load(task["path"], task["kind"]), *arguments))
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}


def _round_trip(loaded: Any, inputs: Any) -> dict[str, Any]:
    import numpy as np

    from traingate.serialization.bytecode import deserialize_model_from_bytecode, serialize_model_as_bytecode

    def state() -> list[Any]:
        # A team's model may draw random numbers when it predicts, so only its weights can be compared.
        outputs = [] if inputs is None else list(loaded.predict(inputs).values())
        return [*loaded.model.get_weights(), *outputs]

    before = state()
    loaded.model = deserialize_model_from_bytecode(*serialize_model_as_bytecode(loaded.model))
    after = state()
    return {"same": len(before) == len(after) and all(map(np.array_equal, before, after))}


def _quantize(loaded: Any, inputs: Any, labels: Any) -> dict[str, Any]:
    from traingate.serialization.kerasjs.quantize import dequantize_arr, quantize_arr

    def accuracy() -> float:
        (scores,) = loaded.predict(inputs).values()
        return float((scores.argmax(-1) == labels).mean())

    before = accuracy()
    weights = loaded.model.get_weights()
    coded = [quantize_arr(array) for array in weights]
    loaded.model.set_weights([dequantize_arr(codes, float(low), float(high)) for codes, low, high in coded])
    return {"before": before, "after": accuracy()}
