"""How much an artifact may hold before it is refused."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    members: int = 200_000
    """Members of an archive, and also objects in one model file."""
    unpacked_bytes: int = 500 * 10**9
    tensor_bytes: int = 100 * 10**9
    """What one tensor may declare."""
    depth: int = 100
    """Nesting of folders, HDF5 groups and a model's JSON."""
    description_bytes: int = 256 * 10**6
    """A model's configuration, or a checkpoint's index."""
    stall_seconds: float = 10
    """Processor time that the HDF5 library may spend on one step before its file counts as damaged."""
