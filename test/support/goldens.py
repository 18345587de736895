"""Goldens for tests: bundled ones, and copies of them with a field changed."""

import json

from traingate.goldens import bundled_goldens
from traingate.goldens.files import new_golden
from traingate.serialization.pytree.arrays import tree_to_json


def bundled(name):
    return next(golden for golden in bundled_goldens() if golden.name == name)


def altered(golden, path, *, outputs=None, **fields):
    """Write a sound golden that differs from `golden` in the given fields."""
    fields = {**golden.content, "name": path.stem, **fields}
    if outputs is not None:
        fields["outputs"] = tree_to_json(outputs)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(new_golden(path, fields).content))
    return path
