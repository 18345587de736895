"""Run training jobs on SageMaker itself, from the same requests and to the same results as local jobs."""

from traingate.errors import UndecidedError


class UnsupportedOnServiceError(UndecidedError):
    """The job asks for something that only the local runner can do."""
