"""SageMaker on Docker: the service's own requests go in, and results in the shape of its own come out."""

import importlib
from typing import TYPE_CHECKING, Any

from traingate.causes.diagnosis import Diagnosis
from traingate.jobs.result import JobResult
from traingate.jobs.training.job import TrainingJob, run_job, start_job
from traingate.jobs.training.request import build_request
from traingate.runner.options import JobOptions

if TYPE_CHECKING:
    from traingate.jobs.hosting.endpoint import Answer, Endpoint, ModelError, start_endpoint
    from traingate.jobs.hosting.model import model_request
    from traingate.jobs.hosting.start_error import StartError
    from traingate.jobs.processing.job import ProcessingJob, start_processing_job
    from traingate.jobs.processing.result import ProcessingResult
    from traingate.jobs.transform.job import TransformJob, start_transform_job
    from traingate.jobs.transform.result import TransformResult

__all__ = [
    "Answer",
    "Diagnosis",
    "Endpoint",
    "JobOptions",
    "JobResult",
    "ModelError",
    "ProcessingJob",
    "ProcessingResult",
    "StartError",
    "TrainingJob",
    "TransformJob",
    "TransformResult",
    "build_request",
    "model_request",
    "run_job",
    "start_endpoint",
    "start_job",
    "start_processing_job",
    "start_transform_job",
]
# A training job does not wait for these to be imported.
_OTHER_KINDS = {
    "hosting.start_error": ("StartError",),
    "hosting.endpoint": ("Answer", "Endpoint", "ModelError", "start_endpoint"),
    "hosting.model": ("model_request",),
    "processing.job": ("ProcessingJob", "start_processing_job"),
    "processing.result": ("ProcessingResult",),
    "transform.job": ("TransformJob", "start_transform_job"),
    "transform.result": ("TransformResult",),
}


def __getattr__(name: str) -> Any:
    for module, names in _OTHER_KINDS.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
