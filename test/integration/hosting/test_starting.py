"""The model that a container finds, and why one does not come up."""

import os
import tarfile

import boto3
import pytest

from support.jobs import write_files
from traingate.errors import UsageError
from traingate.jobs.hosting import health
from traingate.jobs.hosting.endpoint import ModelError, start_endpoint
from traingate.jobs.hosting.model import model_request
from traingate.jobs.hosting.start_error import StartError

LOAD = "weights = open('/opt/ml/model/weights.txt').read()"


def pack(folder, files, mode="w:gz"):
    with tarfile.open(folder / "model.tar.gz", mode) as tar:
        tar.add(write_files(folder / "saved", files), ".")
    return folder / "model.tar.gz"


@pytest.fixture
def refused(serve):
    def start(*arguments, **settings):
        with pytest.raises(StartError) as caught:
            serve(*arguments, **settings)
        return caught.value

    return start


def test_any_user_reads_the_model_and_none_writes_it_or_beside_it(serve, make_image, server_image, tmp_path):
    archive = pack(tmp_path, {"weights.txt": "7"})
    before, mask = sorted(tmp_path.rglob("*")), os.umask(0o077)
    try:
        image = make_image("USER 4321", base=server_image)
        endpoint = serve(image, model=archive, BEFORE=LOAD, HANDLE="exec(body)")
    finally:
        os.umask(mask)
    assert endpoint.invoke("answer = weights, os.listdir('/opt/ml/model')").text == "('7', ['weights.txt'])"
    with pytest.raises(ModelError) as caught:
        endpoint.invoke("open('/opt/ml/model/cache', 'w')")
    assert (caught.value.status, caught.value.cause) == (500, "read-only-model")
    endpoint.invoke("")
    with pytest.raises(ModelError) as caught:
        endpoint.invoke("1 / 0")
    assert caught.value.cause is None
    assert [path for path in sorted(tmp_path.rglob("*")) if "scratch" not in path.parts] == before


def test_models_come_from_folders_and_from_s3(server_image, job_scratch, fake_aws, tmp_path):
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="hosted")
    s3.upload_file(str(pack(tmp_path, {"weights.txt": "7"})), "hosted", "model.tar.gz")
    s3.put_object(Bucket="hosted", Key="draft/deep/b", Body=b"8")
    s3.put_object(Bucket="hosted", Key="draft-2/c", Body=b"9")
    listing = "answer = os.popen('hostname; find /opt/ml -type f | sort').read()"
    request = model_request(server_image, model="s3://hosted/model.tar.gz", environment={"HANDLE": listing})
    request["PrimaryContainer"]["ContainerHostname"] = "named"
    request["PrimaryContainer"]["AdditionalModelDataSources"] = [
        {
            "ChannelName": name,
            "S3DataSource": {"S3Uri": uri, "S3DataType": "S3Prefix", "CompressionType": "None"},
        }
        for name, uri in (("a", "s3://hosted/draft"), ("b", f"file://{tmp_path}/saved"))
    ]
    with start_endpoint(request) as endpoint:
        more = "/opt/ml/additional-model-data-sources"
        assert endpoint.invoke("").text.split() == [
            "named", f"{more}/a/deep/b", f"{more}/b/weights.txt", "/opt/ml/model/weights.txt"
        ]  # fmt: skip
        assert endpoint.describe()["EndpointStatus"] == "InService"


@pytest.mark.parametrize(
    ("files", "settings", "cause", "said"),
    [
        ({"model/weights.txt": "7"}, {"BEFORE": LOAD}, "too-deep", "as model/weights.txt"),
        ({"other.txt": "7"}, {"BEFORE": LOAD}, "missing-file", "It holds other.txt"),
        ({"a": ""}, {"BEFORE": "os.mkdir('/opt/ml/model/cache')"}, "read-only-model", "under /tmp"),
        ({"a": ""}, {"BEFORE": "import gunicorn"}, "missing-module", "module gunicorn"),
        (
            {"a": ""},
            {"BEFORE": "import subprocess; subprocess.run('nginx')"},
            "missing-program",
            "program nginx",
        ),
        ({"a": ""}, {"BEFORE": "os.fork() and os._exit(0); time.sleep(9)"}, "exited", "foreground"),
        (  # aws/sagemaker-scikit-learn-container 157
            {"a": ""},
            {"BEFORE": "import pickle; pickle.loads(b'c__main__\\nImputer\\n.')"},
            "pickled-in-main",
            "Define Imputer in a module",
        ),
        ({"a": ""}, {"BIND": "127.0.0.1"}, "loopback", "bound to 127.0.0.1"),
    ],
)
def test_a_failed_start_names_its_cause(refused, tmp_path, files, settings, cause, said):
    error = refused(model=pack(tmp_path, files), **settings)
    assert (error.cause, said in str(error)) == (cause, True), error


@pytest.mark.parametrize(
    ("settings", "cause", "said"),
    [
        ({"PORT": "5000"}, "other-port", "port 5000"),
        ({"BEFORE": "time.sleep(99)"}, "too-slow", "no port yet"),
        ({"PING": "time.sleep(2.5) or 200"}, "too-slow", "each ping has 2 s"),
        ({"BEFORE": "passes = [200]", "PING": "passes.pop() if passes else 503"}, "bad-ping", "steadily"),
    ],
)
def test_a_server_that_never_passes_its_pings_names_its_cause(refused, settings, cause, said):
    error = refused(start_seconds=6, **settings)
    assert (error.cause, said in str(error)) == (cause, True), error


def test_a_server_may_fail_its_pings_while_it_loads_and_the_wait_is_told(serve, monkeypatch):
    monkeypatch.setattr(health, "_SECONDS_TO_FIRST_NEWS", 0)
    told = {}
    options = {"on_log": told.setdefault}
    endpoint = serve(
        BEFORE="failures = [503] * 5", PING="failures.pop() if failures else 200", options=options
    )
    assert "Waiting for up to 120 s" in told["traingate"][0]
    assert endpoint.invoke("a").text == "a"


def test_serve_gets_the_start_diagnosis_of_train(refused, make_image, base_image):
    assert "no program called serve" in refused(base_image).problem
    error = refused(make_image("COPY serve /usr/bin/", {"serve": "#!/bin/sh\r\nsleep 9\r\n"}))
    assert (error.cause, "Windows line ends" in error.problem) == ("cannot-start", True)


def test_an_archive_that_the_service_cannot_unpack_is_refused(refused, serve, tmp_path):
    assert "not a gzip tar" in refused(model=pack(tmp_path, {"a": "1"}, "w")).problem
    archive = pack(tmp_path, {"a": os.urandom(9000)})
    archive.write_bytes(archive.read_bytes()[:5000])
    assert refused(model=archive).cause == "bad-archive"
    with pytest.raises(UsageError, match="does not exist"):
        serve(model=tmp_path / "absent.tar.gz")
