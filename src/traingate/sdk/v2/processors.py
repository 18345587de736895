"""A processor's local inputs, code and outputs stay on this machine, where the SDK would use a bucket."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sagemaker.processing import (
    FrameworkProcessor,
    ProcessingInput,
    ProcessingOutput,
    Processor,
    ScriptProcessor,
)
from sagemaker.workflow import utilities
from sagemaker.workflow.execution_variables import ExecutionVariables
from sagemaker.workflow.functions import Join
from sagemaker.workflow.pipeline_context import runnable_by_pipeline

from traingate.jobs.client.promises import promise
from traingate.jobs.names import to_uri
from traingate.runner.storage import join
from traingate.sdk.adapting import adapt, obeying_logs, without_local_code


def adapt_processors() -> None:
    adapt(Processor, "run", obeying_logs, runnable_by_pipeline)
    adapt(ScriptProcessor, "run", obeying_logs, runnable_by_pipeline)
    adapt(Processor, "_normalize_inputs", _local_inputs)
    adapt(Processor, "_normalize_outputs", _local_outputs)
    adapt(ScriptProcessor, "_upload_code", lambda _stock, _processor, code, kms_key=None: to_uri(code))
    adapt(FrameworkProcessor, "_pack_and_upload_code", without_local_code)
    adapt(FrameworkProcessor, "_create_and_upload_runproc", _promise_launcher)


def _local_inputs(_stock: object, _processor: Any, inputs: Any = None, kms_key: object = None) -> list[Any]:
    for number, item in enumerate(inputs or (), 1):
        if not isinstance(item, ProcessingInput):
            raise TypeError(f"Input {number} is no ProcessingInput.")
        if item.input_name is None:
            item.input_name = f"input-{number}"
        if item.s3_input and isinstance(item.s3_input.s3_uri, str | Path):
            item.s3_input.s3_uri = to_uri(item.s3_input.s3_uri)
    return list(inputs or ())


def _local_outputs(stock: Callable[..., Any], processor: Any, outputs: Any = None) -> list[Any]:
    for number, item in enumerate(outputs or (), 1):
        if not isinstance(item, ProcessingOutput):
            raise TypeError(f"Output {number} is no ProcessingOutput.")
        if item.output_name is None:
            item.output_name = f"output-{number}"
        if isinstance(item.destination, str | Path):
            item.destination = to_uri(item.destination)
        elif item.destination is None and processor.sagemaker_session._default_bucket_name_override:
            stock(processor, [item])
        elif item.destination is None:
            item.destination = _default_place(processor, item.output_name)
    return list(outputs or ())


def _default_place(processor: Any, output: str) -> Any:
    folder, step = processor.sagemaker_session.default_output_path, utilities._pipeline_config
    if step is None:
        return join(folder, processor._current_job_name, output)
    execution = ExecutionVariables.PIPELINE_EXECUTION_ID
    return Join(on="/", values=[folder, step.pipeline_name, execution, step.step_name, output])


def _promise_launcher(
    _stock: object, processor: Any, script: str, _key: object, _uri: str, repository: str | None = None
) -> str:
    text = processor._generate_framework_script(script, repository)
    return promise("runproc.sh", lambda path, _: path.write_text(text, encoding="utf-8"))
