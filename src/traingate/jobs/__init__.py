"""SageMaker's training service on Docker: a CreateTrainingJob request goes in, a result comes out."""

from traingate.jobs.result import JobResult
from traingate.jobs.training.job import TrainingJob, run_job, start_job
from traingate.jobs.training.request import build_request
from traingate.runner.options import JobOptions

__all__ = ["JobOptions", "JobResult", "TrainingJob", "build_request", "run_job", "start_job"]
