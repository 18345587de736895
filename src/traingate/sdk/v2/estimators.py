"""The steps of an estimator that a session cannot reach."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import sagemaker.estimator
from sagemaker.analytics import TrainingJobAnalytics
from sagemaker.estimator import EstimatorBase, _TrainingJob
from sagemaker.fw_utils import UploadedCode
from sagemaker.interactive_apps.tensorboard import TensorBoardApp
from sagemaker.tensorflow import TensorFlow
from sagemaker.workflow import is_pipeline_variable
from sagemaker.workflow.pipeline_context import runnable_by_pipeline

from traingate.container_paths import MODEL_FOLDER
from traingate.errors import UsageError
from traingate.images.identity import resolve_image
from traingate.jobs.client.promises import is_promised
from traingate.jobs.names import to_uri
from traingate.runner.storage import join
from traingate.sdk.adapting import adapt, is_ours, obeying_logs, without_local_code
from traingate.sdk.client import SessionClient
from traingate.sdk.repacking import promised_code

# The underscore makes this a name that no S3 bucket can have.
_NO_BUCKET = "s3://traingate_local"
_AWS_TENSORFLOW_TOOLKIT = "sagemaker_tensorflow_container"


def adapt_estimators() -> None:
    adapt(EstimatorBase, "fit", obeying_logs, runnable_by_pipeline)
    adapt(EstimatorBase, "_prepare_for_training", _prepare)
    adapt(EstimatorBase, "_stage_user_code_in_s3", _stage_code)
    adapt(TensorFlow, "_default_s3_path", _default_model_dir)
    sagemaker.estimator.TensorBoardApp = _LazyTensorBoardApp
    spot_arguments, train_arguments = _TrainingJob._add_spot_checkpoint_args, _TrainingJob._get_train_args
    fetch_metric, metric_names = (
        TrainingJobAnalytics._fetch_metric,
        TrainingJobAnalytics._metric_names_for_training_job,
    )

    def add_spot_arguments(local_mode: bool, estimator: Any, train_args: dict[str, Any]) -> None:
        spot_arguments(local_mode and not is_ours(estimator), estimator, train_args)

    def get_train_arguments(estimator: Any, inputs: Any, experiment_config: Any) -> Any:
        return train_arguments(
            estimator, _as_uris(inputs) if is_ours(estimator) else inputs, experiment_config
        )

    def is_local(analytics: Any) -> bool:
        return isinstance(analytics._sage_client, SessionClient)

    _TrainingJob._add_spot_checkpoint_args = staticmethod(add_spot_arguments)
    _TrainingJob._get_train_args = staticmethod(get_train_arguments)
    TrainingJobAnalytics._fetch_metric = lambda self, name: (
        _read_metric if is_local(self) else fetch_metric
    )(self, name)
    TrainingJobAnalytics._metric_names_for_training_job = lambda self: (
        _defined_metrics if is_local(self) else metric_names
    )(self)


class _LazyTensorBoardApp:
    """Every estimator makes one of these, and making it looks for credentials, at last on EC2's metadata address."""

    def __init__(self, region: str | None = None) -> None:
        self._region = region

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(TensorBoardApp(region=self._region), name)


def _as_uris(inputs: Any) -> Any:
    if isinstance(inputs, dict):
        return {channel: _as_uris(source) for channel, source in inputs.items()}
    return to_uri(inputs) if isinstance(inputs, str | Path) else inputs


def _prepare(stock: Callable[..., None], estimator: Any, *arguments: Any, **named: Any) -> None:
    session = estimator.sagemaker_session
    if estimator.output_path is None and not session._default_bucket_name_override:
        estimator.output_path = session.default_output_path
    estimator.output_path = _as_uris(estimator.output_path)
    _require_script(estimator)
    without_local_code(stock, estimator, *arguments, **named)
    code = estimator.uploaded_code
    if code is not None and isinstance(code.s3_prefix, str) and is_promised(code.s3_prefix):
        # The runner adds the code channel under isolation.
        estimator.code_uri = None
        estimator._script_mode_hyperparam_update(code.s3_prefix, code.script_name)


def _require_script(estimator: Any) -> None:
    script, folder = estimator.entry_point, estimator.source_dir or ""
    if is_pipeline_variable(script) or is_pipeline_variable(folder):
        return
    if not script or estimator.git_config or str(folder).startswith("s3://"):
        return
    if not Path(folder, script).is_file():
        raise UsageError(
            f"The training script {Path(folder, script).absolute()} does not exist.",
            "Correct entry_point; with a source_dir, it is a path within that folder.",
        )


def _stage_code(_stock: object, estimator: Any) -> Any:
    script, source_dir = estimator.entry_point, estimator.source_dir
    if is_pipeline_variable(source_dir):
        return UploadedCode(source_dir, script)
    archive = promised_code(script, source_dir, estimator.dependencies or ())
    return UploadedCode(archive, script if source_dir else Path(script).name)


def _default_model_dir(_stock: object, estimator: Any, directory: str, mpi: bool = False) -> str | None:
    """On SageMaker the TensorFlow estimator's model_dir is an S3 URI, and what goes there is not packed."""
    if mpi:
        return MODEL_FOLDER
    if not estimator._current_job_name:
        return None
    output, image, job = estimator.output_path, estimator.training_image_uri(), estimator._current_job_name
    on_s3 = isinstance(output, str) and output.startswith("s3://")
    reachable = on_s3 and estimator.sagemaker_session.job_options.pass_credentials
    if not reachable and not estimator.enable_network_isolation() and _calls_s3(image):
        return f"/tmp/{job}/{directory}"
    return join(output if on_s3 else _NO_BUCKET, job, directory)


def _calls_s3(image: Any) -> bool:
    """AWS's toolkit calls S3 for any such URI, which would fail here a job that works there."""
    if is_pipeline_variable(image):
        return True
    toolkit = resolve_image(image).environment.get("SAGEMAKER_TRAINING_MODULE", "")
    return toolkit.startswith(_AWS_TENSORFLOW_TOOLKIT)


def _defined_metrics(analytics: Any) -> list[str]:
    algorithm = analytics._sage_client.describe_training_job(analytics.name)["AlgorithmSpecification"]
    return [definition["Name"] for definition in algorithm.get("MetricDefinitions", ())]


def _read_metric(analytics: Any, name: str) -> None:
    """Every point of the job's log, where CloudWatch would give an average for each minute."""
    points = analytics._sage_client.wait_for_job("Training", analytics.name).metric_history.get(name, ())
    for point in points:
        analytics._add_single_metric((point.time - points[0].time).total_seconds(), name, point.value)
