"""SageMaker's training service on Docker: a CreateTrainingJob request goes in, a result comes out."""

from traingate.jobs.job import TrainingJob, run_job, start_job
from traingate.jobs.options import JobOptions
from traingate.jobs.request import build_request
from traingate.jobs.result import JobResult

__all__ = ["JobOptions", "JobResult", "TrainingJob", "build_request", "run_job", "start_job"]
