"""SageMaker's operations on this machine, as boto3 spells them. The adapters of both SDK releases use it."""

from traingate.jobs.client.local import LocalClient

__all__ = ["LocalClient"]
