"""How much an archive or a model may hold before it is refused."""

from __future__ import annotations

from dataclasses import dataclass, fields


@dataclass(frozen=True, init=False)
class Limits:
    """How much an archive or a model may hold before it is refused."""

    members: int = 200_000
    """The most members in an archive, and also the most objects in one model file."""
    unpacked_bytes: int = 500 * 10**9
    """The most that an archive's files may take up together, once unpacked."""
    tensor_bytes: int = 100 * 10**9
    """The largest size that one tensor may declare."""
    depth: int = 100
    """The deepest nesting of folders, of HDF5 groups and of a model's JSON."""
    description_bytes: int = 256 * 10**6
    """The largest size of a model's configuration, or of a checkpoint's index."""
    graph_bytes: int = 800 * 10**6
    """The largest file that has to be read whole: a graph with its constants, or a keras-js model."""
    stall_seconds: float = 10
    """Processor time that the HDF5 library may spend on one step before its file counts as damaged."""

    def __init__(
        self,
        members: int = members,
        total_bytes: int | None = None,
        depth: int = depth,
        *,
        unpacked_bytes: int = unpacked_bytes,
        tensor_bytes: int = tensor_bytes,
        description_bytes: int = description_bytes,
        graph_bytes: int = graph_bytes,
        stall_seconds: float = stall_seconds,
    ) -> None:
        unpacked_bytes = unpacked_bytes if total_bytes is None else total_bytes
        given = locals()
        vars(self).update({field.name: given[field.name] for field in fields(self)})

    @property
    def total_bytes(self) -> int:
        """Another name for `unpacked_bytes`."""
        return self.unpacked_bytes
