"""What would begin with a call to IAM or S3, and so fail before our client could refuse it by name."""

import functools
import sys

from traingate.sdk.adapting import adapt, refusing

# Importing these modules takes seconds and fails without a region, so only those in use are adapted.
_REFUSED = (
    ("sagemaker.serve.model_builder", "ModelBuilder", ("__post_init__",), "CreateModel"),
    (
        "sagemaker.mlops.workflow.pipeline",
        "Pipeline",
        ("create", "update", "upsert", "start"),
        "CreatePipeline",
    ),
)


def add_refusals() -> None:
    for module, name, methods, operation in _REFUSED:
        if kind := getattr(sys.modules.get(module), name, None):
            _refuse_once(kind, methods, operation)


@functools.cache
def _refuse_once(kind: type, methods: tuple[str, ...], operation: str) -> None:
    for method in methods:
        adapt(kind, method, refusing(f"SDK v3's {kind.__name__}", operation))
