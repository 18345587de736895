"""A golden in words, for whoever reviews the commit that adds it."""

from typing import Any

import numpy as np

from traingate.goldens.compare import leaves_by_path, outline
from traingate.goldens.files import Golden
from traingate.text import human_size


def describe(golden: Golden) -> str:
    content = golden.content
    facts = {
        "file": str(golden.path),
        "recorded": f"{content['recorded']} with {_pairs(content['versions'])}",
        "saved by": _pairs(content["saved_by"]),
        "format": golden.kind,
        "call": _pairs(content["call"]),
        "imports": ", ".join(content["imports"]),
        "tolerance": f"atol {content['atol']:g}, rtol {content['rtol']:g}",
    }
    lines = [golden.name, *(f"  {label:<10} {fact}" for label, fact in facts.items() if fact)]
    lines += _section("Model", [f"{name} ({human_size(size)})" for name, size in content["files"].items()])
    lines += _section("Inputs", _values(golden.inputs, "inputs"))
    lines += _section("Expected outputs", _values(golden.outputs, "outputs"))
    for module in content["xla"].get("modules", []):
        title = f"XlaCallModule version {module['version']}, StableHLO {module['stablehlo'] or 'unknown'}"
        lines += _section(title, module["mlir"] or ["(no MLIR: the image that recorded this had no JAX)"])
    return "\n".join(lines + _section("Graph", content["xla"].get("graph", [])))


def summary(golden: Golden) -> dict[str, Any]:
    """The file's content without the encoded model, and with the arrays' types and shapes alone."""
    trees = {"inputs": golden.inputs, "outputs": golden.outputs}
    return {
        **{key: value for key, value in golden.content.items() if key != "model"},
        **{name: {at: outline(x) for at, x in leaves_by_path(tree, name)} for name, tree in trees.items()},
        "path": str(golden.path),
    }


def _pairs(mapping: dict[str, str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in mapping.items())


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def _values(tree: Any, name: str) -> list[str]:
    lines = []
    for path, leaf in leaves_by_path(tree, name):
        lines.append(f"{path}: {outline(leaf)}")
        if isinstance(leaf, np.ndarray):
            text = np.array2string(leaf, max_line_width=100, threshold=60, edgeitems=2)
            lines += [f"  {line[:200]}" for line in text.splitlines() if line]
    return lines
