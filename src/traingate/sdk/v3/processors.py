"""A processor's local inputs, code and outputs stay on this machine, where the SDK would use a bucket."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sagemaker.core import processing
from sagemaker.core.processing import FrameworkProcessor, Processor, ScriptProcessor

from traingate.jobs.client.promises import promise
from traingate.jobs.names import to_uri
from traingate.runner.storage import join
from traingate.sdk.adapting import adapt, changed_session, obeying_logs
from traingate.sdk.session import SessionBase


def adapt_processors() -> None:
    for kind in (Processor, ScriptProcessor, FrameworkProcessor):
        adapt(kind, "run", obeying_logs)
    # Our client reads a plain path as it does a URI.
    adapt(Processor, "_normalize_inputs", lambda _stock, _processor, inputs, kms_key=None: list(inputs or ()))
    adapt(Processor, "_normalize_outputs", _local_outputs)
    adapt(Processor, "_start_new", _start)
    adapt(ScriptProcessor, "_upload_code", lambda _stock, _processor, code, kms_key=None: to_uri(code))
    adapt(FrameworkProcessor, "_pack_and_upload_code", _promise_code)
    for name in ("logs_for_processing_job", "_wait_for_processing_job"):
        setattr(processing, name, _waiting_here(getattr(processing, name)))


def _local_outputs(_stock: object, processor: Any, outputs: Any) -> list[Any]:
    folder = processor.sagemaker_session.sagemaker_client.folder_of(processor._current_job_name)
    for output in outputs or ():
        if place := output.s3_output:
            place.s3_uri = to_uri(place.s3_uri) if place.s3_uri else join(folder, output.output_name)
    return list(outputs or ())


def _start(stock: Callable[..., Any], processor: Any, *arguments: Any, **named: Any) -> Any:
    """The SDK gives the job no session, so that its `refresh`, `wait` and `stop` would call AWS."""
    session = processor.sagemaker_session
    return stock(processor, *arguments, **named)._set_client_context(
        session.boto_session, session.boto_region_name
    )


def _promise_code(stock: Callable[..., Any], processor: Any, *arguments: Any, **named: Any) -> Any:
    """Keep what the SDK uploads, as a promised folder."""
    uploads: dict[str, bytes] = {}

    def write(path: Path, _: str) -> None:
        for name, content in uploads.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)

    def keep(body: str | bytes, bucket: str, key: str, kms_key: object = None) -> None:
        uploads[f"s3://{bucket}/{key}".removeprefix(f"{folder}/")] = (
            body.encode() if isinstance(body, str) else body
        )

    folder, given_location = promise("code", write), processor.code_location
    processor.code_location = folder
    try:
        with changed_session(processor, upload_string_as_file_body=keep):
            return stock(processor, *arguments, **named)
    finally:
        processor.code_location = given_location


def _waiting_here(stock: Callable[..., Any]) -> Callable[..., Any]:
    def wait(sagemaker_session: Any, job_name: str, *arguments: Any, **named: Any) -> Any:
        if isinstance(sagemaker_session, SessionBase):
            return sagemaker_session.wait_for_processing_job(job_name)
        return stock(sagemaker_session, job_name, *arguments, **named)

    return wait
