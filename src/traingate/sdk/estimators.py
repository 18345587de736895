"""The steps of SDK v2's `fit` that a session cannot reach. Estimators on other sessions are unaffected."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sagemaker.estimator
import sagemaker.utils
from sagemaker.estimator import EstimatorBase, _TrainingJob
from sagemaker.fw_utils import UploadedCode
from sagemaker.interactive_apps.tensorboard import TensorBoardApp

from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError
from traingate.images.identity import resolve_image
from traingate.jobs.training.code import ARCHIVE_NAME, pack_code
from traingate.runner.storage import join
from traingate.sdk.client import SHOW_LOGS, TrainingClient

# The underscore makes this a name that no S3 bucket can have.
_NO_BUCKET = "s3://traingate_local"
_AWS_TENSORFLOW_TOOLKIT = "sagemaker_tensorflow_container"


def _is_ours(estimator: Any) -> bool:
    return isinstance(getattr(estimator.sagemaker_session, "sagemaker_client", None), TrainingClient)


class _LazyTensorBoardApp:
    """Every estimator makes one of these, and making it looks for credentials, at last on EC2's metadata address."""

    def __init__(self, region: str | None = None) -> None:
        self._region = region

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(TensorBoardApp(region=self._region), name)


def _once_for_each_config(validate: Callable[[Any], None]) -> Callable[[Any], None]:
    """The SDK validates its whole config at every look-up, which takes longer in all than an empty job."""
    valid: set[str] = set()

    def validate_once(sagemaker_config: Any = None) -> None:
        if repr(sagemaker_config) not in valid:
            validate(sagemaker_config)
            valid.add(repr(sagemaker_config))

    return validate_once


@functools.cache
def adapt_estimators() -> None:
    stock_fit, stock_spot_arguments = EstimatorBase.fit, _TrainingJob._add_spot_checkpoint_args
    # The SDK's telemetry wrapper returns from a `finally`, which swallows Ctrl-C and pytest's time-outs.
    plain_fit = inspect.unwrap(stock_fit)

    @functools.wraps(stock_fit)
    def fit(estimator: Any, *arguments: Any, **named: Any) -> Any:
        if not _is_ours(estimator):
            return stock_fit(estimator, *arguments, **named)
        given = inspect.signature(plain_fit).bind(estimator, *arguments, **named).arguments
        with _local_steps(estimator, show_logs=given.get("logs") not in (False, "None")):
            return plain_fit(estimator, *arguments, **named)

    def add_spot_arguments(local_mode: bool, estimator: Any, train_args: dict[str, Any]) -> None:
        stock_spot_arguments(local_mode and not _is_ours(estimator), estimator, train_args)

    sagemaker.utils.validate_sagemaker_config = _once_for_each_config(
        sagemaker.utils.validate_sagemaker_config
    )
    sagemaker.estimator.TensorBoardApp = _LazyTensorBoardApp
    EstimatorBase.fit = fit
    _TrainingJob._add_spot_checkpoint_args = staticmethod(add_spot_arguments)


@contextmanager
def _local_steps(estimator: Any, *, show_logs: bool) -> Iterator[None]:
    with Workspace() as workspace:
        steps: dict[str, Callable[..., object]] = {
            "_prepare_for_training": functools.partial(_prepare, estimator),
            "_stage_user_code_in_s3": functools.partial(_stage_code, estimator, workspace.path),
            "_default_s3_path": functools.partial(_default_model_dir, estimator),
        }
        vars(estimator).update(steps)
        token = SHOW_LOGS.set(show_logs)
        try:
            yield
        finally:
            SHOW_LOGS.reset(token)
            for name in steps:
                del vars(estimator)[name]


def _prepare(estimator: Any, *arguments: Any, **named: Any) -> None:
    session = estimator.sagemaker_session
    if estimator.output_path is None and not session._default_bucket_name_override:
        estimator.output_path = session.default_output_path
    _require_script(estimator)
    # With `local_code` set, the SDK would skip the packing of code and drop `dependencies`.
    estimator.sagemaker_session = copy.copy(session)
    estimator.sagemaker_session._config = None
    try:
        type(estimator)._prepare_for_training(estimator, *arguments, **named)
    finally:
        estimator.sagemaker_session = session
    code = estimator.uploaded_code
    if code is not None and code.s3_prefix.startswith("file://"):
        # The runner keeps its own copy of the archive, and adds the code channel under isolation.
        estimator.code_uri = None
        estimator._script_mode_hyperparam_update(code.s3_prefix, code.script_name)


def _require_script(estimator: Any) -> None:
    folder = str(estimator.source_dir or "")
    if not estimator.entry_point or estimator.git_config or folder.startswith("s3://"):
        return
    script = Path(folder, estimator.entry_point)
    if not script.is_file():
        raise UsageError(
            f"The training script {script.absolute()} does not exist.",
            "Correct entry_point; with a source_dir, it is a path within that folder.",
        )


def _stage_code(estimator: Any, folder: Path) -> Any:
    script, source_dir = estimator.entry_point, estimator.source_dir
    if str(source_dir).startswith("s3://"):
        return UploadedCode(source_dir, script)
    archive = folder / ARCHIVE_NAME
    pack_code(archive, Path(source_dir or script), [Path(path) for path in estimator.dependencies or ()])
    return UploadedCode(f"file://{archive}", script if source_dir else Path(script).name)


def _default_model_dir(estimator: Any, directory: str, mpi: bool = False) -> str:
    """On SageMaker the TensorFlow estimator's model_dir is an S3 URI, and what goes there is not packed."""
    if mpi:
        return "/opt/ml/model"
    on_s3 = estimator.output_path.startswith("s3://")
    reachable = on_s3 and estimator.sagemaker_session.job_options.pass_credentials
    toolkit = resolve_image(estimator.training_image_uri()).environment.get("SAGEMAKER_TRAINING_MODULE", "")
    if (
        toolkit.startswith(_AWS_TENSORFLOW_TOOLKIT)
        and not reachable
        and not estimator.enable_network_isolation()
    ):
        # That toolkit calls S3 for any such URI, which would fail here a job that works there.
        return f"/tmp/{estimator._current_job_name}/{directory}"
    return join(
        estimator.output_path if on_s3 else _NO_BUCKET, estimator._current_job_name or "job", directory
    )
