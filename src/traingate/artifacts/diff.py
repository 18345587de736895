"""How two artifacts differ: in their members, in their weights' shapes and in their weights' values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traingate.text import some

Shape = tuple[int, ...]
_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True, kw_only=True, repr=False)
class ArchiveDiff:
    """How two artifacts differ. `ModelArchive.diff` returns one.

    It is true if anything differs. A weight is named `MODEL_PATH:WEIGHT_NAME`.
    """

    added: list[str]
    """The files and links that only the other artifact has."""
    removed: list[str]
    """The files and links that the other artifact lacks."""
    changed: list[str]
    """The files and links that both have, with different content or targets."""
    shapes: dict[str, tuple[Shape | None, Shape | None]]
    """The shapes before and after, for each weight whose shape differs; None on the side that lacks it."""
    differences: dict[str, float]
    """The largest absolute difference in each weight that has one shape on both sides."""

    @property
    def largest_difference(self) -> float | None:
        """The largest of `differences`.

        It is None if no weight could be compared, so that no bound holds by default.
        """
        return max(self.differences.values(), default=None)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.shapes)

    def __repr__(self) -> str:
        groups = {
            "added": self.added,
            "removed": self.removed,
            "changed": self.changed,
            "reshaped": [*self.shapes],
        }
        parts = [f"{label} {some(names)}" for label, names in groups.items() if names]
        if self.largest_difference:
            weight = max(self.differences, key=self.differences.__getitem__)
            parts.append(f"largest difference {self.largest_difference:.6g} in {weight}")
        return f"<ArchiveDiff {'; '.join(parts) or 'none'}>"


def compare(members: Sequence[Mapping[str, object]], weights: Sequence[Mapping[str, Path]]) -> ArchiveDiff:
    """Each pair is (before, after): a fingerprint by member's name, and an .npy file by weight's name."""
    before, after = members
    old, new = weights
    shapes = {
        name: tuple(_mapped(side[name]).shape if name in side else None for side in weights)
        for name in {**old, **new}
    }
    return ArchiveDiff(
        added=sorted(after.keys() - before.keys()),
        removed=sorted(before.keys() - after.keys()),
        changed=sorted(name for name in before.keys() & after.keys() if before[name] != after[name]),
        shapes={name: (first, second) for name, (first, second) in shapes.items() if first != second},
        differences={
            name: _distance(_mapped(old[name]), _mapped(new[name]))
            for name, (a, b) in shapes.items()
            if a == b
        },
    )


def _mapped(path: Path) -> Any:
    import numpy as np

    return np.load(path, mmap_mode="r")


def _distance(old: Any, new: Any) -> float:
    import numpy as np

    old, new, largest = old.reshape(-1), new.reshape(-1), 0.0
    wide = np.result_type(old.dtype, new.dtype, np.float64)
    for start in range(0, old.size, _VALUES_AT_ONCE):
        a, b = (side[start : start + _VALUES_AT_ONCE].astype(wide) for side in (old, new))
        unequal = (a != b) & ~(np.isnan(a) & np.isnan(b))
        with np.errstate(all="ignore"):
            gaps = np.abs(a[unequal] - b[unequal])
        # A NaN on one side only is as different as two values can be.
        largest = max(largest, float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0)))
    return largest
