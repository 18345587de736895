"""The client's pipeline operations. In local mode SDK v2 hands over its own Pipeline object."""

import secrets
from collections.abc import Iterable
from typing import Any

from botocore.exceptions import WaiterError
from sagemaker.local.entities import _LocalPipeline, _LocalPipelineExecution
from sagemaker.workflow._utils import _RepackModelStep
from sagemaker.workflow.pipeline import Pipeline
from sagemaker.workflow.step_outputs import StepOutput
from sagemaker.workflow.steps import Step

from traingate.errors import UsageError
from traingate.jobs.client.errors import not_run_here
from traingate.jobs.client.records import Table
from traingate.sdk.adapting import adapt
from traingate.sdk.client import SessionClient
from traingate.sdk.common import warn
from traingate.sdk.v2.steps import STEP_TYPES, StepRunner

_PIPELINES = Table[Any]("pipeline")
_START = "StartPipelineExecution"


def adapt_pipelines() -> None:
    for name in ("create", "start"):
        adapt(Pipeline, name, lambda stock, *arguments, **named: stock(*arguments, **named))


class _Execution(_LocalPipelineExecution):  # type: ignore[misc]
    @property
    def arn(self) -> str:
        return str(self.pipeline_execution_name)

    def wait(self, delay: float = 30, max_attempts: int = 60) -> None:
        """It has ended by now. As on the service, waiting for one that failed raises."""
        if self.status != "Succeeded":
            raise WaiterError("PipelineExecutionComplete", self.failure_reason, self.describe())


class PipelineClient(SessionClient):
    def create_pipeline(self, pipeline: Any, pipeline_description: str | None = None) -> dict[str, str]:
        _PIPELINES[pipeline.name] = _LocalPipeline(pipeline, pipeline_description, self.sagemaker_session)
        return {"PipelineArn": pipeline.name}

    def update_pipeline(self, pipeline: Any, pipeline_description: str | None = None) -> dict[str, str]:
        _PIPELINES.find(pipeline.name, "UpdatePipeline")
        return self.create_pipeline(pipeline, pipeline_description)

    def describe_pipeline(self, PipelineName: str) -> Any:
        return _PIPELINES.find(PipelineName, "DescribePipeline").describe()

    def delete_pipeline(self, PipelineName: str) -> dict[str, str]:
        _PIPELINES.pop(PipelineName, None)
        return {"PipelineArn": PipelineName}

    def start_pipeline_execution(self, PipelineName: str, **fields: Any) -> Any:
        """Run the steps one after another, and return the execution that has ended."""
        pipeline = _PIPELINES.find(PipelineName, _START).pipeline
        fields.pop("ParallelismConfiguration", None)
        for field in {"SelectiveExecutionConfig", "PipelineVersionId"} & set(fields):
            raise not_run_here(f"A pipeline with a {field}", _START)
        if not pipeline.steps:
            raise UsageError(f"The pipeline {PipelineName} has no steps.", "Give it some, with steps=[...].")
        _refuse_unsupported(pipeline.steps, set())
        execution = _Execution(secrets.token_hex(6), pipeline, local_session=self.sagemaker_session, **fields)
        StepRunner(execution, self.sagemaker_session).execute()
        if execution.failure_reason:
            warn(f"The pipeline {PipelineName} failed. {execution.failure_reason}")
        return execution


def _refuse_unsupported(steps: Iterable[Any], seen: set[int], owner: str = "The pipeline") -> None:
    """This comes before the SDK compiles the steps, which for some kinds uploads or writes files."""
    for step in steps:
        if isinstance(step, str) or id(step) in seen:
            continue
        seen.add(id(step))
        if isinstance(step, StepOutput):
            raise not_run_here("A function with the @step decorator", _START)
        if not isinstance(step, Step) and not hasattr(step, "steps"):
            raise UsageError(
                f"{owner} has a {type(step).__name__} where a step belongs.",
                "Pass a step's arguments by name, as in ConditionStep(name, conditions=[...], if_steps=[...]).",
            )
        if isinstance(step, Step) and step.step_type.value not in STEP_TYPES:
            raise not_run_here(f"The {step.step_type.value} step {step.name}", _START)
        for related in ("depends_on", "if_steps", "else_steps"):
            _refuse_unsupported(getattr(step, related, None) or (), seen, f"The {related} of {step.name}")
        # In a RegisterModel, the step to name is the last.
        _refuse_unsupported(reversed(getattr(step, "steps", ())), seen)
        if isinstance(step, _RepackModelStep):
            raise not_run_here(f"Unless a ModelStep makes it, the repacking step {step.name}", _START)
