"""The client that knows no SDK, as far as it needs no container."""

import subprocess
import sys

import pytest
from botocore.exceptions import ClientError

from traingate.jobs.client import LocalClient

VARIANT = {
    "VariantName": "AllTraffic",
    "ModelName": "kept",
    "InstanceType": "local",
    "InitialInstanceCount": 1,
}


def code_of(call, **fields):
    with pytest.raises(ClientError) as raised:
        call(**fields)
    assert raised.value.response["Error"]["Message"] == str(raised.value)
    return raised.value.response["Error"]["Code"], raised.value.operation_name


def test_it_imports_no_sdk():
    program = "import sys, traingate.jobs.client; sys.exit('sagemaker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_model_and_a_configuration_are_kept_until_they_are_deleted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client, other, tags = LocalClient(), LocalClient(), [{"Key": "team", "Value": "a"}]
    container = {"Image": "image", "ModelDataUrl": "model.tar.gz", "Environment": {"S3Uri": "as it is"}}
    arn = client.create_model(ModelName="kept", PrimaryContainer=container, Tags=tags)["ModelArn"]
    client.create_endpoint_config(EndpointConfigName="kept", ProductionVariants=[VARIANT])
    described = other.describe_model(ModelName="kept")
    assert described["PrimaryContainer"] == {**container, "ModelDataUrl": f"file://{tmp_path}/model.tar.gz"}
    assert (described["ModelArn"], other.list_tags(ResourceArn=arn)["Tags"]) == (arn, tags)
    assert other.describe_endpoint_config(EndpointConfigName="kept")["ProductionVariants"] == [VARIANT]
    other.delete_model(ModelName="kept")
    assert code_of(client.describe_model, ModelName="kept") == ("ValidationException", "DescribeModel")
    assert code_of(client.create_endpoint, EndpointName="a", EndpointConfigName="kept")[1] == "CreateEndpoint"
    other.delete_endpoint_config(EndpointConfigName="kept")
    assert code_of(client.delete_endpoint_config, EndpointConfigName="kept")[0] == "ValidationException"


@pytest.mark.parametrize("kind", ["Training", "Processing", "Transform"])
def test_a_bad_request_or_an_unknown_job_is_a_validation_error(kind):
    for verb in ("Create", "Describe", "Stop"):
        call = getattr(LocalClient(), f"{verb}_{kind}_job".lower())
        assert code_of(call, **{f"{kind}JobName": "unknown"}) == ("ValidationException", f"{verb}{kind}Job")


def test_the_runtime_and_the_other_operations_have_codes_of_their_own():
    client = LocalClient()
    assert code_of(client.invoke_endpoint, EndpointName="unknown", Body=b"") == (
        "ValidationError",
        "InvokeEndpoint",
    )
    assert code_of(client.list_endpoints) == ("UnsupportedOperation", "ListEndpoints")
