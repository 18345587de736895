"""A tree's structure as JAX writes it, and trees of arrays in files.

Only `serialize_pytreedef`, `deserialize_pytreedef` and custom nodes need JAX.
"""

from traingate.serialization.pytree.future import PyTreeFuture
from traingate.serialization.pytree.registry import (
    register_namedtuple_serialization,
    register_pytree_node_serialization,
)
from traingate.serialization.pytree.storage import load, nonblocking_load, nonblocking_save, save
from traingate.serialization.pytree.treedefs import deserialize_pytreedef, serialize_pytreedef

__all__ = [
    "PyTreeFuture",
    "deserialize_pytreedef",
    "load",
    "nonblocking_load",
    "nonblocking_save",
    "register_namedtuple_serialization",
    "register_pytree_node_serialization",
    "save",
    "serialize_pytreedef",
]
