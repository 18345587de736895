"""A Keras model as bytes, with its optimizer's state, on Keras 2.15, tf-keras and Keras 3.

Like a pickle, a payload can hold code (a Lambda layer): read only those that you trust.
"""

from traingate.serialization.bytecode.payload import (
    deserialize_model_from_bytecode,
    serialize_model_as_bytecode,
)
from traingate.serialization.bytecode.pickling import register_pickling, unregister_pickling
from traingate.serialization.bytecode.state import OptimizerStateWarning

# Pickles name the function by its module, so they must name the one that stays.
deserialize_model_from_bytecode.__module__ = __name__

__all__ = [
    "OptimizerStateWarning",
    "deserialize_model_from_bytecode",
    "register_pickling",
    "serialize_model_as_bytecode",
    "unregister_pickling",
]
