"""`traingate serve`, `traingate run` on a transform, and the `endpoint` fixture."""

import json
import signal
import socket
import subprocess

import boto3
import pytest
import requests

from support.command import TRAINGATE, traingate
from support.jobs import leftovers, write_files
from traingate.daemon.client import connect
from traingate.daemon.workspace import WORKSPACE_LABEL

PREFIX = "HANDLE=answer = open('/opt/ml/model/prefix', 'rb').read() + body"


def test_one_request_is_sent_and_its_answer_printed(server_image, job_scratch, tmp_path):
    write_files(tmp_path, {"model/prefix": "got ", "row.csv": "1,2", "empty/other": ""})
    command = ["serve", server_image, "--env", PREFIX, "--send", "row.csv", "--content-type", "text/csv"]
    done = traingate(*command, "--model", "model", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "got 1,2")
    done = traingate(*command, "--model", "empty", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "status 500" in done.stderr
    assert "/opt/ml/model/prefix, which the archive lacks" in done.stderr


def test_a_port_takes_plain_http_and_boto3_until_it_is_interrupted(server_image, job_scratch, fake_aws):
    settings = ["--env", "HANDLE=exec(body)", "--env", "ON_TERM=print('told', flush=True); os._exit(0)"]
    command = [*TRAINGATE, "serve", server_image, "--port", "0", "--max-payload", "1m", *settings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[2]
            root = url.removesuffix("/invocations")
            assert requests.get(f"{root}/ping").status_code == 200
            seen = requests.post(
                url, "answer = ' '.join(headers)", headers={"Cookie": "a", "Accept": "text/csv"}
            )
            assert seen.text == "Host Accept Content-Length"
            assert requests.post(url, bytes(3 * 2**20)).status_code == 400
            client = boto3.client("sagemaker-runtime", endpoint_url=root)
            assert client.invoke_endpoint(EndpointName="any", Body=b"answer = 4")["Body"].read() == b"4"
            with pytest.raises(client.exceptions.ModelError) as caught:
                client.invoke_endpoint(EndpointName="any", Body=b"status = 415")
            assert caught.value.response["OriginalStatusCode"] == 415
        finally:
            server.send_signal(signal.SIGINT)
        assert "told" in server.stderr.read()
    assert server.returncode == 130


def test_clean_removes_what_a_killed_endpoint_left(server_image, job_scratch):
    def images():
        return [
            each
            for each in connect().images(filters={"label": WORKSPACE_LABEL})
            if str(job_scratch) in str(each)
        ]

    with subprocess.Popen(
        [*TRAINGATE, "serve", server_image, "--port", "0"], stdout=subprocess.PIPE
    ) as server:
        server.stdout.readline()
        before = (leftovers(job_scratch), images())
        server.kill()
    assert all(before)
    assert traingate("clean").returncode == 0
    assert (leftovers(job_scratch), images()) == ([], [])


def test_bad_usage_is_refused_before_a_container_starts(server_image, job_scratch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for arguments, said in (
            (["--port", busy.getsockname()[1]], "Choose another with --port"),
            (["--send", "absent.csv"], "Cannot read the request absent.csv"),
            (["--port", 0, "--model", "absent.tar.gz"], "absent.tar.gz does not exist"),
            (["--content-type", "text/csv"], "Add --send"),
        ):
            done = traingate("serve", server_image, *arguments)
            assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_transform_request_takes_its_model_from_flags_or_from_a_file(server_image, job_scratch, tmp_path):
    transform = {
        "ModelName": "mine",
        "TransformInput": {
            "DataSource": {"S3DataSource": {"S3DataType": "S3Prefix", "S3Uri": "file://data"}}
        },
        "TransformOutput": {"S3OutputPath": "file://out"},
        "TransformResources": {"InstanceType": "ml.m5.large", "InstanceCount": 1},
    }
    model = {"ModelName": "mine", "PrimaryContainer": {"Image": server_image}}
    files = {
        "job.json": json.dumps(transform),
        "model.json": json.dumps(model),
        "data/a": "1",
        "model/prefix": "0",
    }
    write_files(tmp_path, files)
    for arguments, answer in (
        ([server_image, "--model", "model", "--env", PREFIX], "01"),
        (["--model-request", "model.json"], "1"),
    ):
        done = traingate("run", "--request", "job.json", *arguments, cwd=tmp_path)
        assert (done.returncode, (tmp_path / "out/a.out").read_text()) == (0, answer), done.stderr
    done = traingate("run", "--request", "job.json", cwd=tmp_path)
    assert (done.returncode, "Add IMAGE --model PATH" in done.stderr) == (2, True)


def test_the_fixture_serves_what_a_job_saved(training_job, endpoint, shell_image, server_image, tmp_path):
    job = training_job(
        shell_image, environment={"SCRIPT": "printf 'got ' > $M/prefix"}, output=tmp_path / "out"
    )
    for output in (job, tmp_path / "out"):
        served = endpoint(output, image=server_image, environment=dict([PREFIX.split("=", 1)]))
        assert served.invoke("it").text == "got it"
