"""Say how, and where, a model's outputs differ from the recorded ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_SHOWN = 5


def leaves_by_path(tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield each array, None and empty container. A list and a tuple read alike: Keras swaps them freely."""
    if isinstance(tree, dict) and tree:
        for key, value in tree.items():
            yield from leaves_by_path(value, f"{path}[{key!r}]")
    elif isinstance(tree, list | tuple) and tree:
        for index, value in enumerate(tree):
            yield from leaves_by_path(value, f"{path}[{index}]")
    else:
        yield path, tree


def outline(leaf: Any) -> str:
    if not isinstance(leaf, np.ndarray):
        return "None" if leaf is None else "empty"
    return f"{'string' if _is_text(leaf) else leaf.dtype.name} {leaf.shape}"


def structure_differences(expected: Any, found: Any) -> str:
    before, after = ({at: outline(x) for at, x in leaves_by_path(t, "outputs")} for t in (expected, found))
    lines = [f"{at} ({what}) is gone" for at, what in before.items() if at not in after]
    lines += [f"{at} ({what}) is new" for at, what in after.items() if at not in before]
    lines += [
        f"{at} was {what} and is {after[at]}" for at, what in before.items() if after.get(at, what) != what
    ]
    return _joined(lines)


def value_differences(expected: Any, found: Any, *, atol: float, rtol: float) -> str:
    """Compare trees of one structure. Integers, booleans and text must be equal."""
    after = dict(leaves_by_path(found, "outputs"))
    arrays = [(at, leaf) for at, leaf in leaves_by_path(expected, "outputs") if isinstance(leaf, np.ndarray)]
    return _joined([line for at, leaf in arrays if (line := _difference(at, leaf, after[at], atol, rtol))])


def has_nan(tree: Any) -> bool:
    arrays = [leaf for _, leaf in leaves_by_path(tree, "") if isinstance(leaf, np.ndarray)]
    return any(np.any(array != array) for array in arrays)


def _difference(path: str, expected: Any, found: Any, atol: float, rtol: float) -> str:
    exact = expected.dtype.kind not in "fcV"  # bfloat16 and its kin are V.
    if not exact:
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        expected, found = expected.astype(wide), found.astype(wide)
    wrong = np.asarray(expected != found if exact else ~np.isclose(found, expected, atol=atol, rtol=rtol))
    if not wrong.any():
        return ""
    with np.errstate(all="ignore"):
        numeric = expected.dtype.kind in "iufc"
        gaps = np.abs(found * 1.0 - expected * 1.0) if numeric else np.ones(expected.shape)
    worst = np.unravel_index(np.argmax(np.where(wrong, gaps, -1)), wrong.shape)  # argmax prefers NaN.
    size = f" by up to {gaps[worst]:.3g}" if numeric and np.isfinite(gaps[worst]) else ""
    return (
        f"{wrong.sum()} of {wrong.size} values of {path} differ{size}: at {[int(n) for n in worst]}, "
        f"expected {_shown(expected[worst])} and got {_shown(found[worst])}"
    )


def _is_text(array: Any) -> bool:
    return bool(array.dtype.kind in "OSU")


def _shown(value: Any) -> str:
    return f"{value:.9g}" if isinstance(value, float | complex) else str(value)[:80]


def _joined(lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return "; ".join(lines[:_SHOWN] + more)
