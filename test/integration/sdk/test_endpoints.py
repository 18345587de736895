"""SDK v2's models, predictors and transformers on our LocalSession."""

import json
import os
import pickle
import signal
import tarfile
from pathlib import Path

import pytest
from botocore.exceptions import ClientError
from sagemaker.deserializers import JSONDeserializer
from sagemaker.estimator import Estimator
from sagemaker.exceptions import UnexpectedStatusException
from sagemaker.model import Model
from sagemaker.predictor import Predictor
from sagemaker.pytorch import PyTorch
from sagemaker.sklearn import SKLearnModel
from sagemaker.tensorflow import TensorFlowModel

from support.jobs import leftovers, write_files
from traingate.errors import TraingateError
from traingate.jobs import JobOptions
from traingate.sdk import LocalSession

# Answers with the model's files, the code's variables, and the members of the submitted code if that is an archive.
LOOK = """
import pathlib, tarfile
root, code = pathlib.Path("/opt/ml/model"), setting("SAGEMAKER_SUBMIT_DIRECTORY", "")
files = sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
packed = tarfile.open(code).getnames() if os.path.isfile(code) else None
answer = json.dumps(dict(files=files, program=setting("SAGEMAKER_PROGRAM"), code=code, packed=packed))
"""


@pytest.fixture
def model(session, server_image):
    def make(handle="", kind=Model, env=None, **settings):
        env = {"HANDLE": handle, **(env or {})}
        settings = {"model_data": None, "predictor_cls": Predictor, **settings}
        return kind(image_uri=server_image, env=env, sagemaker_session=session, **settings)

    return make


@pytest.fixture
def archive(tmp_path):
    write_files(
        tmp_path, {"saved/weights": "w", "src/inference.py": "", "src/more.py": "", "lib/util.py": ""}
    )
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "saved", ".")
    return tmp_path / "model.tar.gz"


def look(model):
    predictor = model.deploy(1, "ml.m5.large")
    try:
        return json.loads(Predictor(predictor.endpoint_name, LocalSession()).predict(b""))
    finally:
        predictor.delete_model()
        predictor.delete_endpoint()


def test_an_estimator_deploys_and_transforms_what_it_trained(session, server_image, tmp_path):
    write_files(tmp_path, {"rows/a.csv": "1\n2\n", "rows/deep/b.csv": "3\n"})
    estimator = Estimator(
        server_image,
        instance_count=1,
        instance_type="local",
        container_entry_point=["sh", "-c", "printf 10 >/opt/ml/model/factor"],
        sagemaker_session=session,
    )
    estimator.fit()
    times = {"HANDLE": "answer = int(body) * int(open('/opt/ml/model/factor').read())"}
    predictor = estimator.deploy(1, "local", env=times)
    assert predictor.predict("4") == b"40"
    predictor.delete_endpoint()
    with pytest.raises(ClientError, match="Could not find endpoint"):
        predictor.predict("4")

    transformer = estimator.transformer(1, "local", "SingleRecord", "Line", env=times)
    transformer.transform("rows", split_type="Line")
    results = Path(transformer.output_path.removeprefix("file://"))
    assert results.parent == tmp_path / "traingate-output"
    assert [(results / name).read_text() for name in ("a.csv.out", "deep/b.csv.out")] == ["10\n20\n", "30\n"]
    transformer.delete_model()


def test_an_error_is_a_model_error_and_no_prediction(model, session):
    handle = "status, answer = int(body), 'said ' + body.decode(); more['Content-Type'] = 'text/real'"
    session.job_options = JobOptions(max_payload_bytes=100)
    predictor = model(handle).deploy(1, "local")
    runtime = session.sagemaker_runtime_client
    try:
        answer = runtime.invoke_endpoint(
            EndpointName=predictor.endpoint_name, Body="200", Accept="text/asked"
        )
        assert (answer["ContentType"], answer["Body"].read()) == ("text/real", b"said 200")
        for status in (415, 500):
            with pytest.raises(runtime.exceptions.ModelError, match=f"said {status}") as raised:
                predictor.predict(str(status))
            error = pickle.loads(pickle.dumps(raised.value))
            assert isinstance(error, ClientError)
            assert isinstance(error, TraingateError)
            assert (error.response["Error"]["Code"], error.response["OriginalStatusCode"]) == (
                "ModelError",
                status,
            )
            assert error.response["ResponseMetadata"]["HTTPStatusCode"] == 424
        with pytest.raises(ClientError, match="limit of 100 bytes") as raised:
            predictor.predict(b"0" * 101)
        assert raised.value.response["Error"]["Code"] == "ValidationError"
    finally:
        predictor.delete_endpoint()


def test_endpoints_run_side_by_side_by_name_and_can_be_updated(model):
    models = {name: model(f"answer = json.dumps({name!r})") for name in ("left", "right")}
    left, right = (
        each.deploy(1, "local", endpoint_name=name, deserializer=JSONDeserializer(), wait=False)
        for name, each in models.items()
    )
    try:
        assert (left.predict(b""), right.predict(b"")) == ("left", "right")
        with pytest.raises(ClientError, match="already existing endpoint"):
            left.sagemaker_session.create_endpoint("left", "right")
        broken = model(env={"BEFORE": "import gunicorn_"})
        broken.create()
        with pytest.raises(TraingateError, match="gunicorn_"):
            left.update_endpoint(1, "local", model_name=broken.name)
        assert left.predict(b"") == "left"
        left.update_endpoint(1, "local", model_name=models["right"].name)
        assert left.predict(b"") == "right"
    finally:
        left.delete_endpoint()
        right.delete_endpoint()


def test_a_server_that_dies_fails_deploy_with_its_cause(model, session):
    with pytest.raises(UnexpectedStatusException, match="No module named 'gunicorn_'") as raised:
        model(env={"BEFORE": "import gunicorn_"}).deploy(1, "local", endpoint_name="dies")
    assert isinstance(raised.value, RuntimeError)
    assert session.sagemaker_client.describe_endpoint(EndpointName="dies")["EndpointStatus"] == "Failed"
    session.delete_endpoint("dies")


def test_ctrl_c_does_not_let_deploy_return_or_leave_the_server(model, session, job_scratch):
    session.job_options = JobOptions(on_log=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        model(env={"PING": "503"}).deploy(1, "local")
    assert leftovers(job_scratch) == []


def test_a_frameworks_code_joins_a_copy_of_the_model(model, archive):
    before = archive.read_bytes()
    code = {"entry_point": "inference.py", "source_dir": "src", "dependencies": ["lib"]}
    seen = look(model(LOOK, TensorFlowModel, model_data="model.tar.gz", **code))
    assert seen["files"] == ["code/inference.py", "code/lib/lib/util.py", "code/more.py", "weights"]
    assert archive.read_bytes() == before


def test_code_that_the_sdk_would_not_repack_is_not_put_under_code(model, archive):
    seen = look(model(LOOK, SKLearnModel, model_data=f"file://{archive}", entry_point="src/inference.py"))
    assert (seen["program"], seen["packed"]) == ("inference.py", ["inference.py"])
    assert not [name for name in seen["files"] if name.startswith("code/")]


def test_an_attached_framework_estimator_deploys_its_script(session, server_image, archive):
    session.config = {"local": {"local_code": True}}
    estimator = PyTorch(
        "inference.py",
        source_dir="src",
        image_uri=server_image,
        instance_count=1,
        instance_type="local",
        container_entry_point=["touch", "/opt/ml/model/trained"],
        sagemaker_session=session,
    )
    estimator.fit()
    attached = PyTorch.attach(estimator.latest_training_job.name, session)
    attached.framework_version = "2.6"  # The SDK reads it from the names of AWS's own images.
    seen = look(attached.create_model(env={"HANDLE": LOOK}))
    assert seen["files"] == ["code/inference.py", "code/more.py", "trained"]
    assert (seen["program"], seen["code"]) == ("inference.py", "/opt/ml/model/code")


def test_a_failed_request_fails_the_transform(model, tmp_path):
    write_files(tmp_path, {"rows/bad": "500", "rows/good": "200"})
    transformer = model("status = int(body)").transformer(1, "ml.m5.large", output_path="out")
    with pytest.raises(UnexpectedStatusException, match="rows/bad"):
        transformer.transform(f"file://{tmp_path}/rows", model_client_config={"InvocationsMaxRetries": 0})
    assert os.listdir("out") == ["good.out"]
