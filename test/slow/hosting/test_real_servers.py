"""Endpoints and transforms on servers that we did not write."""

import json

import pytest

from support import framework_images
from support.jobs import write_files
from traingate.jobs import ModelError, StartError, model_request, start_endpoint, start_transform_job

SERVE = """#!/usr/bin/env python3
from sagemaker_inference import model_server
model_server.start_model_server(handler_service="/opt/handler.py:handle")
"""
HANDLER = """
from sagemaker_inference.default_handler_service import DefaultHandlerService
service = DefaultHandlerService()
def handle(data, context):
    return service.initialize(context) if data is None else service.handle(data, context)
"""
INFERENCE = """
def model_fn(folder):
    return float(open(f"{folder}/factor").read())
def transform_fn(factor, body, content_type, accept):
    return "".join(f"{float(line) * factor}\\n" for line in body.split()), "text/csv"
"""
ONE_WORKER = {"SAGEMAKER_MODEL_SERVER_WORKERS": "1"}


@pytest.fixture(scope="module")
def model_server(make_image):
    files = {"serve": SERVE, "handler.py": HANDLER}
    base = framework_images.model_server_image()
    return make_image("COPY serve /usr/local/bin/\nCOPY handler.py /opt/", files, base=base)


def test_the_inference_toolkit_answers_on_an_endpoint_and_in_a_transform(endpoint, model_server, tmp_path):
    model = write_files(tmp_path / "model", {"factor": "3", "code/inference.py": INFERENCE})
    served = endpoint(model, image=model_server, environment=ONE_WORKER)
    assert served.invoke("1\n2", content_type="text/csv", accept="text/csv").text == "3.0\n6.0\n"
    served.delete()
    write_files(tmp_path, {"data/a.csv": "1\n2"})
    source = {"S3DataType": "S3Prefix", "S3Uri": f"file://{tmp_path}/data"}
    request = {
        "ModelName": "m",
        "TransformInput": {
            "DataSource": {"S3DataSource": source},
            "ContentType": "text/csv",
            "SplitType": "Line",
        },
        "TransformOutput": {
            "S3OutputPath": f"file://{tmp_path}/out",
            "Accept": "text/csv",
            "AssembleWith": "Line",
        },
        "TransformResources": {"InstanceType": "ml.m5.large", "InstanceCount": 1},
        "DataProcessing": {"JoinSource": "Input"},
    }
    result = start_transform_job(
        request, model_request(model_server, model=model, environment=ONE_WORKER, name="m")
    ).wait()
    assert result.succeeded, result.explain()
    assert (tmp_path / "out/a.csv.out").read_text() == "1,3.0\n2,6.0\n"


def test_its_ping_passes_without_a_model_and_a_request_names_the_cause(endpoint, model_server, tmp_path):
    model = write_files(tmp_path / "model", {"saved/factor": "3", "code/inference.py": INFERENCE})
    served = endpoint(model, image=model_server, environment=ONE_WORKER)
    with pytest.raises(ModelError) as caught:
        served.invoke("1", content_type="text/csv")
    assert caught.value.cause == "too-deep", served.log_tail


NGINX = """daemon off; pid /tmp/pid; error_log stderr; events {}
http { access_log off; server { listen %s;
  location /ping { return 200; }
  location /invocations { default_type application/json; return 200 '{"from": "$remote_addr"}'; }
} }
"""


def test_an_image_with_no_shell_or_python_is_reached_and_diagnosed(endpoint, make_image):
    def image(address):
        # The argument `serve` becomes the name of the config file.
        steps = 'COPY serve /tmp/\nENTRYPOINT ["/usr/sbin/nginx", "-p", "/tmp", "-c"]'
        return make_image(steps, {"serve": NGINX % address}, base=framework_images.bare_nginx_image())

    answer = endpoint(image=image("8080"), isolated=True).invoke("")
    assert not json.loads(answer.text)["from"].startswith("127.")
    with pytest.raises(StartError) as caught:
        endpoint(image=image("127.0.0.1:8080"), isolated=True)
    assert caught.value.cause == "loopback"


def test_nginx_with_nothing_behind_it(make_image):  # aws/amazon-sagemaker-examples 2028
    image = make_image(
        "RUN sed -i s/gunicorn.sock/other.sock/ /usr/local/bin/serve",
        base=framework_images.catalogue_base("nginx"),
    )
    with (
        pytest.raises(StartError) as caught,
        start_endpoint(model_request(image), start_seconds=5) as started,
    ):
        started.wait_until_ready()
    assert caught.value.cause == "nothing-behind-proxy"
