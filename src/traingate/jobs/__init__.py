"""SageMaker on Docker: the service's own requests go in, and results in the shape of its own come out."""

from traingate.jobs.hosting.diagnosis import StartError
from traingate.jobs.hosting.endpoint import Answer, Endpoint, ModelError, start_endpoint
from traingate.jobs.hosting.model import model_request
from traingate.jobs.processing.job import ProcessingJob, start_processing_job
from traingate.jobs.processing.result import ProcessingResult
from traingate.jobs.result import JobResult
from traingate.jobs.training.job import TrainingJob, run_job, start_job
from traingate.jobs.training.request import build_request
from traingate.jobs.transform.job import TransformJob, start_transform_job
from traingate.jobs.transform.result import TransformResult
from traingate.runner.options import JobOptions

__all__ = [
    "Answer",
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
