"""Drop-ins for SDK v2's LocalSession and LocalPipelineSession."""

import functools
from pathlib import Path
from typing import Any

import sagemaker.utils
from sagemaker import local
from sagemaker.exceptions import UnexpectedStatusException
from sagemaker.workflow.pipeline_context import PipelineSession

from traingate import jobs
from traingate.jobs import JobOptions
from traingate.jobs.client.local import StartJob
from traingate.sdk.adapting import validate_each_config_once
from traingate.sdk.credentials import offline_boto_session
from traingate.sdk.session import Failure, SessionBase
from traingate.sdk.v2.estimators import adapt_estimators
from traingate.sdk.v2.models import adapt_models
from traingate.sdk.v2.pipelines import PipelineClient, adapt_pipelines
from traingate.sdk.v2.processors import adapt_processors
from traingate.sdk.v2.refusals import add_refusals


class FailedError(UnexpectedStatusException, Failure):  # type: ignore[misc]
    """A job or an endpoint failed."""


class LocalSession(SessionBase, local.LocalSession):  # type: ignore[misc]
    """Runs jobs, endpoints and pipelines as the service does, with no credentials, region, role or network.

    It takes the stock session's arguments.
    `output_dir` is where jobs that name no place put their results, each in a folder of its own.
    `start_job` replaces the local runner of training jobs.
    """

    _failure = FailedError

    def __init__(
        self,
        boto_session: Any = None,
        *arguments: Any,
        job_options: JobOptions | None = None,
        output_dir: str | Path = "traingate-output",
        start_job: StartJob = jobs.start_job,
        **named: Any,
    ) -> None:
        _adapt_sdk()
        super().__init__(boto_session or offline_boto_session(), *arguments, **named)
        self._take_over(PipelineClient(self, start_job), job_options, output_dir)


class LocalPipelineSession(LocalSession, PipelineSession):  # type: ignore[misc]
    """On this session `fit`, `run`, `transform` and `create` start nothing, and return a step's `step_args`."""


@functools.cache
def _adapt_sdk() -> None:
    validate_each_config_once(sagemaker.utils)
    for adapt in (adapt_estimators, adapt_processors, adapt_models, adapt_pipelines, add_refusals):
        adapt()
