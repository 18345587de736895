"""What the SDK begins with a call to AWS, which would fail for want of credentials before our client refused it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sagemaker.automl.automl import AutoML
from sagemaker.automl.automlv2 import AutoMLV2
from sagemaker.clarify import SageMakerClarifyProcessor
from sagemaker.model import Model
from sagemaker.model_monitor import (
    DefaultModelMonitor,
    ModelBiasMonitor,
    ModelExplainabilityMonitor,
    ModelMonitor,
    ModelQualityMonitor,
)
from sagemaker.multidatamodel import MultiDataModel
from sagemaker.spark.processing import PySparkProcessor, SparkJarProcessor
from sagemaker.tuner import HyperparameterTuner
from sagemaker.workflow.pipeline import Pipeline
from sagemaker.workflow.pipeline_context import runnable_by_pipeline

from traingate.images.identity import NoSuchImageError, resolve_image
from traingate.jobs.client.errors import not_run_here
from traingate.sdk.adapting import adapt, given, refusing

_MONITORS = (
    ModelMonitor,
    DefaultModelMonitor,
    ModelQualityMonitor,
    ModelBiasMonitor,
    ModelExplainabilityMonitor,
)


def add_refusals() -> None:
    tuning = refusing("Hyperparameter tuning", "CreateHyperParameterTuningJob")
    adapt(HyperparameterTuner, "fit", tuning, runnable_by_pipeline)
    for kind in (AutoML, AutoMLV2):
        adapt(kind, "fit", refusing("AutoML", "CreateAutoMLJob"), runnable_by_pipeline)
    adapt(MultiDataModel, "deploy", refusing("A multi-model endpoint", "CreateModel"))
    for kind in _MONITORS:
        for name in {"run_baseline", "suggest_baseline", "create_monitoring_schedule"} & set(vars(kind)):
            adapt(kind, name, refusing("Model Monitor", "CreateMonitoringSchedule"))
    for name in ("put_triggers", "describe_trigger", "delete_triggers"):
        adapt(Pipeline, name, refusing("A pipeline's trigger", "CreateSchedule"))
    adapt(Model, "deploy", _deploy)
    adapt(SageMakerClarifyProcessor, "_run", partial(_with_its_image, "Clarify"))
    for kind in (PySparkProcessor, SparkJarProcessor):
        adapt(kind, "run", partial(_with_its_image, "Spark"), runnable_by_pipeline)


def _deploy(stock: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    settings = given(stock, *arguments, **named)
    if settings.get("async_inference_config") is not None:
        raise not_run_here("An asynchronous endpoint", "CreateEndpointConfig")
    if settings.get("serverless_inference_config") is not None:
        raise not_run_here("A serverless endpoint", "CreateEndpointConfig")
    if getattr(settings.get("endpoint_type"), "name", "") == "INFERENCE_COMPONENT_BASED":
        raise not_run_here("An inference component", "CreateInferenceComponent")
    return stock(*arguments, **named)


def _with_its_image(
    feature: str, stock: Callable[..., Any], processor: Any, *arguments: Any, **named: Any
) -> Any:
    if isinstance(processor.image_uri, str):
        try:
            resolve_image(processor.image_uri)
        except NoSuchImageError as error:
            raise not_run_here(
                f"Without its image {processor.image_uri} in Docker, {feature}", "CreateProcessingJob"
            ) from error
    return stock(processor, *arguments, **named)
