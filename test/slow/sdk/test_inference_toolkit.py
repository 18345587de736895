"""A script that the SDK repacks, on AWS's sagemaker-inference and multi-model-server."""

import pytest
from botocore.exceptions import ClientError
from sagemaker.model import Model
from sagemaker.predictor import Predictor

from support import framework_images
from support.jobs import write_files
from traingate.sdk import LocalSession

SERVE = """#!/usr/bin/env python3
from sagemaker_inference import model_server
model_server.start_model_server()
"""
SCRIPT = """
def model_fn(folder):
    return int(open(folder + "/factor").read())

def transform_fn(factor, body, content_type, accept):
    return str(factor * int(bytes(body))), "text/plain"
"""


@pytest.fixture
def deploy(make_image, tmp_path, monkeypatch, request):
    monkeypatch.chdir(write_files(tmp_path, {"model/factor": "3", "src/times.py": SCRIPT}))
    image = make_image(
        "COPY serve /usr/local/bin/", {"serve": SERVE}, base=framework_images.model_server_image()
    )

    def start(**code):
        settings = {"env": {"SAGEMAKER_MODEL_SERVER_WORKERS": "1"}, "sagemaker_session": LocalSession()}
        predictor = Model(image, "model", predictor_cls=Predictor, **settings, **code).deploy(1, "local")
        request.addfinalizer(predictor.delete_endpoint)
        return predictor

    return start


def test_a_repacked_script_answers(deploy):
    assert deploy(entry_point="times.py", source_dir="src").predict(b"14") == b"42"


def test_a_script_that_the_sdk_does_not_repack_is_not_found_as_on_the_service(deploy):
    with pytest.raises(ClientError, match="model_fn"):
        deploy(entry_point="src/times.py").predict(b"14")
