"""Any Keras configuration as one flat list of layers, with nested models unfolded."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

MODELS = ("Sequential", "Model", "Functional")


@dataclass
class Node:
    class_name: str
    config: dict[str, Any]
    inbound: list[str]
    path: tuple[str, ...]
    """Its name in the file, after those of the nested models that it is in."""
    calls: int = 1

    @property
    def name(self) -> str:
        return str(self.config["name"])


@dataclass
class Graph:
    nodes: dict[str, Node] = field(default_factory=dict)

    def add_model(self, model: dict[str, Any], inbound: list[str], path: tuple[str, ...] = ()) -> list[str]:
        """Return the names of the model's outputs. `inbound` is empty for the outermost model."""
        if model["class_name"] == "Sequential":
            return self._add_sequential(model["config"], inbound, path)
        config = model["config"]
        outputs = {name: [source] for (name, _), source in zip(_references(config["input_layers"]), inbound)}
        for layer in config["layers"]:
            name = layer.get("name") or layer["config"]["name"]
            if name not in outputs:
                calls = layer.get("inbound_nodes") or []
                sources = [_pick(outputs, *reference) for reference in _references(calls[:1])]
                outputs[name] = self._add_layer(layer, sources, (*path, name), len(calls))
        return [_pick(outputs, *reference) for reference in _references(config["output_layers"])]

    def _add_sequential(self, config: Any, inbound: list[str], path: tuple[str, ...]) -> list[str]:
        layers = config if isinstance(config, list) else config["layers"]
        if not inbound and layers[0]["class_name"] != "InputLayer":
            built = None if isinstance(config, list) else config.get("build_input_shape")
            shape = layers[0]["config"].get("batch_input_shape", built)
            layers = [
                {"class_name": "InputLayer", "config": {"name": "input", "batch_input_shape": shape}},
                *layers,
            ]
        for layer in layers:
            if not (inbound and layer["class_name"] == "InputLayer"):
                inbound = self._add_layer(layer, inbound, (*path, layer["config"]["name"]), 1)
        return inbound

    def _add_layer(
        self, layer: dict[str, Any], inbound: list[str], path: tuple[str, ...], calls: int
    ) -> list[str]:
        if layer["class_name"] in MODELS and calls <= 1:
            return self.add_model(layer, inbound, path)
        name = path[-1]
        while name in self.nodes:  # Names are unique only within one model.
            name += "_"
        config = layer["config"] if isinstance(layer["config"], dict) else {"layers": layer["config"]}
        self.nodes[name] = Node(layer["class_name"], {**config, "name": name}, inbound, path, calls)
        return [name]


def _pick(outputs: dict[str, list[str]], name: str, index: int) -> str:
    # A layer with several outputs is one node, and a shared layer can refer to a later one.
    names = outputs.get(name, [name])
    return names[min(index, len(names) - 1)]


def _references(node: Any) -> Iterator[tuple[str, int]]:
    """Find each [layer, call, output] triple, whichever way this Keras wrapped it."""
    if isinstance(node, dict):
        for value in node.values():
            yield from _references(value)
    elif isinstance(node, list):
        if len(node) >= 3 and isinstance(node[0], str) and all(isinstance(n, int) for n in node[1:3]):
            yield node[0], node[2]
            node = node[3:]
        for value in node:
            yield from _references(value)
