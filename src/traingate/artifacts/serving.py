"""Would SageMaker's TensorFlow Serving container find a model to serve?"""

import re
from collections.abc import Sequence

from traingate.artifacts.findings import Finding, finding
from traingate.artifacts.records import Model
from traingate.text import some

_SERVED_GRAPH = re.compile(r"(^|/)[0-9]+/saved_model\.pb$")


def served_models(models: Sequence[Model]) -> list[Model]:
    """It takes every saved_model.pb whose own folder is named with digits alone, at any depth."""
    return [m for m in models if m.kind == "savedmodel" and _SERVED_GRAPH.search(m.files[0])]


def check_serving(models: Sequence[Model]) -> list[Finding]:
    served = served_models(models)
    if models and not served:
        found = some([f"{model.files[0]} ({model.kind})" for model in models])
        problem = (
            f"TensorFlow Serving needs a saved_model.pb in a numbered folder, such as 1/. Found: {found}."
        )
        return [finding("serving.layout", problem)]
    return []
