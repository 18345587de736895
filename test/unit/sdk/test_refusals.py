"""What a local session does not run is refused by name, before any call to AWS."""

import os

import pytest
from botocore.exceptions import ClientError
from sagemaker import clarify, get_execution_role
from sagemaker.async_inference import AsyncInferenceConfig
from sagemaker.automl.automl import AutoML
from sagemaker.estimator import Estimator
from sagemaker.model import Model
from sagemaker.model_monitor import DatasetFormat, DefaultModelMonitor
from sagemaker.multidatamodel import MultiDataModel
from sagemaker.pipeline import PipelineModel
from sagemaker.predictor import Predictor
from sagemaker.serverless import ServerlessInferenceConfig
from sagemaker.spark import PySparkProcessor
from sagemaker.tuner import ContinuousParameter, HyperparameterTuner
from sagemaker.workflow.condition_step import ConditionStep
from sagemaker.workflow.function_step import step
from sagemaker.workflow.model_step import ModelStep
from sagemaker.workflow.pipeline import Pipeline
from sagemaker.workflow.step_collections import RegisterModel
from sagemaker.workflow.steps import TrainingStep, TuningStep

from traingate.errors import UsageError
from traingate.images.identity import NoSuchImageError
from traingate.sdk import LocalPipelineSession, LocalSession

pytestmark = pytest.mark.filterwarnings(
    "ignore:Running within a PipelineSession", "ignore:We are deprecating"
)


@pytest.fixture(autouse=True)
def no_docker(monkeypatch, tmp_path):
    """A daemon that has no image, in an empty working folder."""

    def resolve_image(reference):
        raise NoSuchImageError(reference)

    monkeypatch.setattr("traingate.sdk.v2.refusals.resolve_image", resolve_image)
    monkeypatch.chdir(tmp_path)


def estimator(session):
    return Estimator("image", "Role", 1, "local", sagemaker_session=session)


def tuner(session):
    metrics = [{"Name": "loss", "Regex": "loss=(.*)"}]
    return HyperparameterTuner(estimator(session), "loss", {"rate": ContinuousParameter(0, 1)}, metrics)


def model(session):
    return Model("image", "s3://bucket/model.tar.gz", sagemaker_session=session)


def bias_report(session):
    data = clarify.DataConfig("rows.csv", "out", label="y", headers=["x", "y"])
    processor = clarify.SageMakerClarifyProcessor("Role", 1, "ml.m5.large", sagemaker_session=session)
    processor.run_pre_training_bias(data, clarify.BiasConfig([1], "x"))


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("Hyperparameter tuning", lambda s: tuner(s).fit("file://data")),
        ("Hyperparameter tuning", lambda s: HyperparameterTuner.attach("job", s)),
        ("AutoML", lambda s: AutoML("Role", "y", sagemaker_session=s).fit("rows.csv")),
        (
            "multi-model",
            lambda s: MultiDataModel("m", "s3://bucket/", model(s), sagemaker_session=s).deploy(1, "local"),
        ),
        (
            "several containers",
            lambda s: PipelineModel([model(s)] * 2, "Role", sagemaker_session=s).deploy(1, "local"),
        ),
        ("serverless", lambda s: model(s).deploy(serverless_inference_config=ServerlessInferenceConfig())),
        (
            "asynchronous",
            lambda s: model(s).deploy(1, "local", async_inference_config=AsyncInferenceConfig()),
        ),
        ("Streaming", lambda s: Predictor("any", s).predict_stream(b"")),
        ("model registry", lambda s: model(s).register(["a/b"], ["a/b"], model_package_group_name="group")),
        ("trigger", lambda s: Pipeline("any", sagemaker_session=s).describe_trigger("nightly")),
        ("Clarify", bias_report),
        ("Spark", lambda s: PySparkProcessor("Role", "local", 1, "3.3", sagemaker_session=s).run("job.py")),
        (
            "Model Monitor",
            lambda s: DefaultModelMonitor("Role", sagemaker_session=s).suggest_baseline(
                "a", DatasetFormat.csv()
            ),
        ),
        ("Feature Store", lambda s: s.get_record("1", "group", None)),
        ("create_domain", lambda s: s.sagemaker_client.create_domain(DomainName="a")),
    ],
)
def test_a_feature_of_the_service_alone(name, use):
    with pytest.raises(UsageError, match=name) as raised:
        use(LocalSession())
    assert isinstance(raised.value, ClientError)
    assert os.listdir() == []


def registering(session):
    return ModelStep("publish", model(session).register(["a/b"], ["a/b"], model_package_group_name="group"))


def repacking_to_register(session):
    os.mkdir("src")
    settings = {"entry_point": "inference.py", "source_dir": "src", "model_package_group_name": "group"}
    return RegisterModel(
        "publish", ["a/b"], ["a/b"], estimator=estimator(session), model_data="s3://b/m", **settings
    )


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("The Tuning step tune", lambda s: TuningStep("tune", tuner(s).fit())),
        ("The RegisterModel step publish", registering),
        ("The RegisterModel step publish", repacking_to_register),
        ("@step", lambda _: step(lambda: 1)()),
    ],
)
def test_a_step_is_refused_before_any_other_runs(name, make, tmp_path):
    session = LocalPipelineSession(start_job=lambda *_: pytest.fail("A step ran."))
    train = TrainingStep("train", estimator(session).fit())
    later = ConditionStep("later", [train], else_steps=[make(session)])
    pipeline = Pipeline("refused", steps=[train, later], sagemaker_session=session)
    pipeline.create()
    with pytest.raises(UsageError, match=name):
        pipeline.start()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_role_needs_no_aws_and_the_bucket_says_that_it_does():
    session = LocalSession()
    assert get_execution_role(session) == "arn:aws:iam::000000000000:role/SageMakerRole"
    with pytest.raises(UsageError, match="default S3 bucket, and there are no AWS credentials"):
        session.upload_data(__file__)
