"""A request to read one model, and what comes of it."""

from dataclasses import dataclass

from traingate.artifacts.findings import Finding
from traingate.artifacts.records import Kind, Model

Outcome = tuple[Model | None, list[Finding]]
"""The model is None if the file turned out to be something else."""


@dataclass(frozen=True)
class Task:
    path: str
    kind: Kind
    files: dict[str, str]
    """Each member's place on this machine; empty for one whose bytes are not needed."""
    save_to: str | None = None
    """A folder that receives each numeric weight as NUMBER.npy, numbered as in `Model.weights`."""
