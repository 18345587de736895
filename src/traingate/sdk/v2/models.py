"""A model's code and a transformer's results stay on this machine, where the SDK would use a bucket."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sagemaker.fw_utils import UploadedCode
from sagemaker.model import Model
from sagemaker.tensorflow import TensorFlowModel
from sagemaker.transformer import Transformer
from sagemaker.workflow import is_pipeline_variable
from sagemaker.workflow.functions import Join
from sagemaker.workflow.pipeline_context import runnable_by_pipeline

from traingate.sdk.adapting import adapt, transform_to_a_folder
from traingate.sdk.common import warn
from traingate.sdk.repacking import promised_code, promised_repack


def adapt_models() -> None:
    adapt(Model, "_upload_code", _promise_code)
    adapt(TensorFlowModel, "prepare_container_def", _tensorflow_container)
    adapt(Transformer, "transform", transform_to_a_folder, runnable_by_pipeline)


def _promise_code(_stock: object, model: Any, key_prefix: object, repack: bool = False) -> None:
    script = model.entry_point
    if script is None:
        model.uploaded_code = None
    elif not repack:
        code = promised_code(script, model.source_dir, model.dependencies)
        model.uploaded_code = UploadedCode(code, script if model.source_dir else Path(script).name)
    elif isinstance(model.model_data, dict):
        warn(
            "The SDK adds no entry_point to a model that is given as a ModelDataSource, here or on SageMaker."
        )
    elif model.model_data is not None:
        model.repacked_model_data = _repacked(model)
        model.uploaded_code = UploadedCode(model.repacked_model_data, Path(script).name)


def _repacked(model: Any) -> Any:
    """A pipeline needs no step for this. The SDK's would want AWS's image, and write into the source_dir."""
    s3_client = model.sagemaker_session.s3_client
    repack = promised_repack(model.entry_point, model.source_dir, model.dependencies, s3_client)
    if is_pipeline_variable(model.model_data):
        return Join(on="", values=[repack, model.model_data])
    return f"{repack}{model.model_data}"


def _tensorflow_container(stock: Callable[..., Any], model: Any, *arguments: Any, **named: Any) -> Any:
    """This class does its own repacking, and asks for the default bucket even when it has no code."""
    ready = copy.copy(model)
    ready.bucket, ready.entry_point = "unused", None
    if model.entry_point:
        _promise_code(None, model, None, repack=True)
        ready.model_data = model.repacked_model_data or model.model_data
    return stock(ready, *arguments, **named)
