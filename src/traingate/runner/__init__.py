"""Run containers from a `RunSpec`. Nothing here knows a SageMaker request."""
