"""Which layers keras-js runs, and under which settings. Its last release follows Keras 2.1."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_RECURRENT = {"SimpleRNN", "LSTM", "GRU"}
_BY_RANK = ("Conv", "Cropping", "UpSampling", "ZeroPadding", "SpatialDropout", "MaxPooling", "AveragePooling")
KNOWN = {
    *_RECURRENT,
    *(
        f"{family}{rank}D"
        for family in (*_BY_RANK, "GlobalMaxPooling", "GlobalAveragePooling")
        for rank in (1, 2, 3)
    ),
    *("InputLayer", "Dense", "Activation", "Dropout", "Flatten", "Reshape", "Permute", "RepeatVector"),
    *(
        "Embedding",
        "BatchNormalization",
        "SeparableConv2D",
        "Conv2DTranspose",
        "GaussianDropout",
        "GaussianNoise",
    ),
    *("LeakyReLU", "PReLU", "ELU", "ThresholdedReLU", "TimeDistributed", "Bidirectional"),
    *("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate", "Dot"),
}
_ACTIVATIONS = (
    "linear",
    "relu",
    "elu",
    "selu",
    "softmax",
    "softplus",
    "softsign",
    "tanh",
    "sigmoid",
    "hard_sigmoid",
)
# keras-js rejects or, worse, ignores these settings, so only the values that change nothing are safe.
_HARMLESS: dict[str, tuple[Any, ...]] = {
    "activation": _ACTIVATIONS,
    "recurrent_activation": _ACTIVATIONS,
    "groups": (1,),
    "interpolation": ("nearest",),
    "merge_mode": ("concat", "sum", "mul", "ave"),
    **dict.fromkeys(
        ("reset_after", "return_state", "time_major", "keepdims", "mask_zero", "renorm"), (False, None)
    ),
    **dict.fromkeys(("output_padding", "shared_axes", "lora_rank", "quantization_config"), (None,)),
}


def adapt(class_name: str, config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the same layer as Keras 2.1 would have described it, where it could."""
    config = {"batch_input_shape" if key == "batch_shape" else key: value for key, value in config.items()}
    if isinstance(config.get("dtype"), dict):
        config["dtype"] = config["dtype"].get("config", {}).get("name", "float32")
    if class_name == "ReLU" and config.get("max_value") is None and not config.get("threshold"):
        class_name = "LeakyReLU" if config.get("negative_slope") else "Activation"
        config.update({} if config.get("negative_slope") else {"activation": "relu"})
    if class_name == "Softmax" and config.get("axis", -1) in (-1, [-1]):
        class_name, config["activation"] = "Activation", "softmax"
    if class_name == "LeakyReLU" and "negative_slope" in config:
        config["alpha"] = config.pop("negative_slope")
    if (
        class_name == "BatchNormalization"
        and isinstance(config.get("axis"), list)
        and len(config["axis"]) == 1
    ):
        (config["axis"],) = config["axis"]
    if class_name.endswith("1D"):  # keras-js compares these with plain numbers.
        for key in ("kernel_size", "strides", "dilation_rate", "pool_size"):
            if isinstance(config.get(key), list):
                (config[key],) = config[key]
    if class_name in ("Bidirectional", "TimeDistributed"):
        inner_class, inner = adapt(config["layer"]["class_name"], config["layer"]["config"])
        if (
            class_name == "Bidirectional"
            and inner["name"].startswith("forward_")
            and "backward_layer" in config
        ):
            inner["name"] = inner["name"][len("forward_") :]  # keras-js adds the direction itself.
        config["layer"] = {"class_name": inner_class, "config": inner}
    return class_name, config


def obstacles(
    class_name: str, config: dict[str, Any], input_ranks: list[int], keras_3: bool
) -> Iterator[str]:
    """Yield each reason why keras-js would fail on an adapted layer, or compute something else."""
    if class_name not in KNOWN:
        yield "keras-js has no such layer"
        return
    for key, value in config.items():
        if not _is_harmless(class_name, key, value):
            yield f"keras-js has no {key}={value!r}"
        elif keras_3 and value == "hard_sigmoid" and key.endswith("activation"):
            yield "Keras 3's hard_sigmoid has another slope than that of keras-js"
    if class_name == "InputLayer" and None in (config.get("batch_input_shape") or [None, None])[1:]:
        yield "keras-js needs every size of the input but the batch to be fixed"
    if class_name in {*_RECURRENT, "Bidirectional"} and len(input_ranks) > 1:
        yield "keras-js takes no initial state"
    if class_name == "Dense" and max(input_ranks, default=1) > 1:
        yield "keras-js applies it only to flat input"
    if class_name == "TimeDistributed":
        yield "keras-js has this layer, but its last release fails on loading it"
    if class_name == "Bidirectional":
        inner = config["layer"]
        for reason in obstacles(inner["class_name"], inner["config"], [2], keras_3):
            yield f"it wraps {inner['class_name']}, and {reason}"
    if class_name == "Bidirectional" and config.get("backward_layer"):
        forward, backward = config["layer"], config["backward_layer"]
        settings = ("units", "activation", "recurrent_activation", "use_bias")
        if forward["class_name"] != backward["class_name"] or any(
            forward["config"].get(key) != backward["config"].get(key) for key in settings
        ):
            yield "keras-js runs the same layer in both directions"


def output_rank(class_name: str, config: dict[str, Any], input_ranks: list[int]) -> int:
    """The number of axes besides the batch. An unknown layer counts as flat, so as to blame no other."""
    rank = max(input_ranks, default=1)
    if class_name == "InputLayer":
        return len(config.get("batch_input_shape") or [None, None]) - 1
    if class_name in {*_RECURRENT, "Bidirectional"}:
        return 2 if config.get("layer", {"config": config})["config"].get("return_sequences") else 1
    if class_name == "Reshape":
        return len(config["target_shape"])
    if class_name in ("Embedding", "RepeatVector"):
        return rank + 1
    return 1 if class_name.startswith(("Flatten", "Global", "Dot")) or class_name not in KNOWN else rank


def _is_harmless(class_name: str, key: str, value: Any) -> bool:
    if key == "padding":
        return bool(value != "causal")
    if key == "dilation_rate" and class_name in ("SeparableConv2D", "Conv2DTranspose"):
        return value in (1, [1, 1])
    if key == "data_format" and (class_name.endswith("1D") or class_name == "Flatten"):
        return value in ("channels_last", None)
    if key == "axis":
        return isinstance(value, int)
    return key not in _HARMLESS or value in _HARMLESS[key]
