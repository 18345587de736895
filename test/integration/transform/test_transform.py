"""Transform jobs against a real container. Starting one is the cost, so each job shows several things."""

import gzip
import json
import os
import signal
import subprocess
import sys

import boto3
import botocore.session
import pytest
from botocore.validate import validate_parameters

from support.jobs import eventually, write_files
from support.transforms import MB, files_under, record_io, tf_record, transform_request
from traingate.jobs import JobOptions
from traingate.jobs.hosting.model import model_request
from traingate.jobs.transform.job import start_transform_job
from traingate.runner.attempt import AbortedError

HANG = "if b'hang' in body: print('hanging', flush=True); time.sleep(600)"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def start(server_image, tmp_path, out, job_scratch):
    """start({"key": content}, {the server's variables}, **fields) starts a job from in/ to out/."""

    def start(files, server=None, options=None, **fields):
        request = transform_request(write_files(tmp_path / "in", files), out, **fields)
        return start_transform_job(request, model_request(server_image, environment=server), options)

    return start


def completed(job):
    result = job.wait()
    assert result.succeeded, result.explain()
    return result


def test_each_object_is_one_request_and_gives_one_out(start, tmp_path, out):
    files = {"a.csv": b"1,2\r\n3,4\r\n", "deep/er/b.bin": bytes(range(256)), "empty": b""}
    handle = "print(headers['Content-Type'], headers['Accept'], len(body), flush=True)"
    before = (
        "print(sorted((k, v) for k, v in os.environ.items() if 'SAGEMAKER' in k or k == 'X'), flush=True)"
    )
    lines = []
    job = start(
        files,
        {"HANDLE": handle, "BEFORE": before, "X": "the model's"},
        JobOptions(on_log=lambda host, new: lines.extend(new), log_dir=tmp_path / "logs"),
        ContentType="text/csv",
        Accept="application/json",
        Environment={"X": "the job's"},
    )
    result = completed(job)
    assert files_under(out) == {f"{key}.out": content for key, content in files.items()}
    assert files_under(tmp_path / "in") == files
    assert result.outputs == tuple(f"file://{out}/{key}.out" for key in files)
    assert result.warnings == ("Nothing was sent for an empty object, and its .out is empty: empty.",)
    assert lines == [
        str([("SAGEMAKER_BATCH", "true"), ("X", "the job's")]),
        "listening",
        "text/csv application/json 10",
        "text/csv application/json 256",
    ]
    assert (tmp_path / "logs/algo-1.log").read_text().splitlines() == lines
    model = botocore.session.get_session().get_service_model("sagemaker")
    validate_parameters(job.describe(), model.operation_model("DescribeTransformJob").output_shape)
    assert job.describe()["TransformJobStatus"] == "Completed"


def test_the_containers_parameters_are_followed_in_their_documented_spelling(start, out):
    server = {
        "PARAMETERS": json.dumps({"BatchStrategy": "MULTI_RECORD", "MaxPayloadInMB": 1}),
        "HANDLE": "answer = f'{len(body)} {headers[\"Content-Length\"]}'",
    }
    line = b"x" * 1023 + b"\n"
    result = completed(start({"a": line * 2049}, server, SplitType="Line", AssembleWith="Line"))
    assert (out / "a.out").read_text() == f"{MB} {MB}\n{MB} {MB}\n1024 1024\n"
    assert result.warnings == ()


def test_the_request_outranks_the_container_and_zero_means_chunks(start, out):
    server = {
        "PARAMETERS": json.dumps({"BatchStrategy": "SINGLE_RECORD", "MaxPayloadInMB": 1}),
        "HANDLE": "answer = [len(body), headers['Transfer-Encoding'], setting('SAGEMAKER_BATCH_STRATEGY')]",
    }
    completed(
        start({"a": b"x\n" * MB}, server, SplitType="Line", BatchStrategy="MultiRecord", MaxPayloadInMB=0)
    )
    assert (out / "a.out").read_text() == str([2 * MB, "chunked", "MULTI_RECORD"])


def test_a_failed_request_fails_the_job_and_no_other_object(start, out):
    handle = """
print('got', body.strip().decode(errors='replace'), flush=True)
if b'bad' in body: status, answer = 400, 'could not convert bad to float'
if b'load' in body: import no_such_library
"""
    write_files(out, {"b.out": "earlier b", "b.out.previous-1": "earliest b", "d.out": "earlier d"})
    files = {
        "a": "1\n",
        "b": "2\nbad\n",
        "c/c": "load\n",
        "d": "3\n",
        "e": b"\xef\xbb\xbfbad",
        "f": "x" * 2 * MB,
    }
    fields = {"SplitType": "Line", "BatchStrategy": "SingleRecord", "MaxPayloadInMB": 1}
    job = start(files, {"HANDLE": handle}, **fields)
    result = job.wait()
    assert files_under(out) == {
        "a.out": b"1\n",
        "b.out.previous-1": b"earliest b",
        "b.out.previous-2": b"earlier b",
        "d.out": b"3\n",
    }
    assert not (out / "c").exists()
    assert result.outputs == (f"file://{out}/a.out", f"file://{out}/d.out")
    bad, load, marked, long = (failure.reason for failure in result.failures)
    assert bad == 'The server answered 400: "could not convert bad to float". The request held line 2.'
    assert load.startswith('The server answered 500: "Internal Server Error". It was tried 4 times.')
    assert "byte order mark" in marked
    assert long.startswith("Line 1 is over MaxPayloadInMB (1).")
    assert job.describe()["TransformJobStatus"] == "Failed"
    assert bad in job.describe()["FailureReason"]
    assert result.failure_reason.endswith("3 more of the objects failed.")
    assert "Objects transformed: 2 of 6" in result.explain()
    assert f"{out}/b.out.previous-2" in result.warnings[0]


def test_the_servers_log_names_the_cause_of_a_bare_500(start):
    result = start({"a": "1"}, {"HANDLE": "import no_such_library"}).wait()
    assert "It needs the module no_such_library" in result.failure_reason
    assert "ModuleNotFoundError" in result.explain()


def test_retries_leave_no_trace_in_the_out_and_time_runs_out(start, out):
    handle = """
tries.append(body)
if body == b'busy' and tries.count(body) == 1: status, answer = 503, 'try later'
if body == b'cut' and tries.count(body) == 1:
    self.close_connection, answer, more = True, 'half' * 100000, {'Content-Length': 500000}
if body == b'slow': time.sleep(600)
"""
    config = {"InvocationsTimeoutInSeconds": 1, "InvocationsMaxRetries": 1}
    files = {name: name for name in ("busy", "cut", "slow", "then")}
    result = start(files, {"BEFORE": "tries = []", "HANDLE": handle}, ModelClientConfig=config).wait()
    assert files_under(out) == {"busy.out": b"busy", "cut.out": b"cut", "then.out": b"then"}
    assert "no whole answer within 1 s. It was tried 2 times." in result.failure_reason
    assert "passed only when it was tried again" in result.warnings[0]


def test_a_server_that_dies_fails_the_rest_with_its_exit_code(start, out):
    result = start({"a": "1", "b": "die", "c": "3"}, {"HANDLE": "if body == b'die': os._exit(9)"}).wait()
    assert files_under(out) == {"a.out": b"1"}
    assert len(result.failures) == 2
    assert "`serve` ended with exit code 9 during the job." in result.failure_reason


def test_a_server_that_does_not_start_is_a_failed_job(start, out):
    write_files(out, {"a.out": "earlier"})
    result = start({"a": "1"}, {"BEFORE": "import no_such_library"}).wait()
    assert (result.status, result.outputs) == ("Failed", ())
    assert result.failure_reason.startswith("AlgorithmError: ")
    assert "no_such_library" in result.failure_reason
    assert files_under(out) == {"a.out.previous-1": b"earlier"}


def test_requests_run_side_by_side_across_objects_and_answers_keep_their_order(start, out):
    # No request is answered until three are in, and then the first of them last.
    server = {
        "BEFORE": "import threading; three = threading.Barrier(3); room = threading.Semaphore(3)",
        "HANDLE": "assert room.acquire(False); three.wait(20); time.sleep(0.05 * (2 - int(body) % 3)); room.release()",
    }
    files = {"a": "".join(f"{n}\n" for n in range(7)), "b": "7\n", "c": "8\n"}
    fields = {"SplitType": "Line", "BatchStrategy": "SingleRecord", "AssembleWith": "Line"}
    completed(
        start(
            files, server, MaxConcurrentTransforms=3, ModelClientConfig={"InvocationsMaxRetries": 0}, **fields
        )
    )
    assert files_under(out) == {f"{key}.out": text.encode() for key, text in files.items()}


def test_whole_objects_are_dealt_to_instances(start, out):
    server = {"BEFORE": "me = os.urandom(8).hex()", "HANDLE": "answer = me"}
    completed(start(dict.fromkeys("abc", "1"), server, InstanceCount=2))
    a, b, c = files_under(out).values()
    assert a == c != b


def test_gzipped_csv_is_filtered_and_joined(start, out):
    files = {
        "rows.csv.gz": gzip.compress(b'\xef\xbb\xbf"Doe, J",1,2\r\nRoe,3,4\r\n'),
        "torn.gz": gzip.compress(b"a,1")[:-5],
    }
    result = start(
        files,
        {"HANDLE": "answer = '\\n'.join(str(sum(map(int, row.split(b',')))) for row in body.splitlines())"},
        **dict.fromkeys(["ContentType", "Accept"], "text/csv"),
        **dict.fromkeys(["SplitType", "AssembleWith"], "Line"),
        CompressionType="Gzip",
        DataProcessing={"InputFilter": "$[1:]", "JoinSource": "Input", "OutputFilter": "$[0,-1]"},
    ).wait()
    assert files_under(out) == {"rows.csv.gz.out": b'"Doe, J",3\nRoe,7\n'}
    assert "torn.gz: CompressionType is Gzip, but the object cannot be unpacked" in result.failure_reason


def test_a_join_with_an_answer_missing_fails(start, out):
    result = start(
        {"a": '{"x":1}\n{"x":2}\n', "b": '{"x":3}\n'},
        {"HANDLE": "answer = 0"},
        **dict.fromkeys(["ContentType", "Accept"], "application/jsonlines"),
        SplitType="Line",
        DataProcessing={"JoinSource": "Input"},
    ).wait()
    assert files_under(out) == {"b.out": b'{"x":3,"SageMakerOutput":0}\n'}
    assert "and 2 got 1. The request held lines 1 to 2." in result.failure_reason


@pytest.mark.parametrize("split_type", ["TFRecord", "RecordIO"])
def test_binary_records_reach_the_server(start, out, split_type):
    if split_type == "TFRecord":
        data, strategy, expected = tf_record(b"\xff\n") + tf_record(b"b"), "SingleRecord", b"<\xff\n><b>"
    else:
        data = record_io(b"\xff\r\n") * 2
        strategy, expected = "MultiRecord", b"<" + data + b">"
    server = {"HANDLE": "answer = b'<' + body + b'>'"}
    completed(start({"a": data}, server, SplitType=split_type, BatchStrategy=strategy))
    assert files_under(out) == {"a.out": expected}


def test_a_manifest_and_results_on_s3(server_image, fake_aws, job_scratch):
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="transforms")
    manifest = [{"prefix": "s3://transforms/in/"}, "x/a", "bad", "gone"]
    objects = {
        "in/x/a": "1",
        "in/bad": "bad",
        "in/unnamed": "2",
        "list": json.dumps(manifest),
        "out/bad.out": "earlier",
    }
    for key, text in objects.items():
        s3.put_object(Bucket="transforms", Key=key, Body=text)
    request = transform_request("s3://transforms/list", "s3://transforms/out", S3DataType="ManifestFile")
    model = model_request(server_image, environment={"HANDLE": "if body == b'bad': status = 415"})
    result = start_transform_job(request, model).wait()
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket="transforms", Prefix="out")["Contents"]]
    assert {key: s3.get_object(Bucket="transforms", Key=key)["Body"].read() for key in keys} == {
        "out/x/a.out": b"1",
        "out/bad.out.previous-1": b"earlier",
    }
    assert result.outputs == ("s3://transforms/out/x/a.out",)
    assert "415" in result.failures[0].reason
    assert "NoSuchKey" in result.failures[1].reason


def test_a_stop_keeps_what_is_finished_and_sends_sigterm(start, out):
    write_files(out, {"c.out": "earlier"})
    server = {"HANDLE": HANG, "ON_TERM": "print('terminated', flush=True); os._exit(0)"}
    job = start(
        {"a": "1\n", "b": "2\nhang\n", "c": "3\n"}, server, SplitType="Line", BatchStrategy="SingleRecord"
    )
    assert job.wait_for_log("hanging", timeout=120)
    assert job.describe()["TransformJobStatus"] == "InProgress"
    job.stop()
    result = job.wait()
    assert (result.status, result.failure_reason, result.failures) == ("Stopped", None, ())
    assert files_under(out) == {"a.out": b"1\n", "c.out.previous-1": b"earlier"}
    assert job.wait_for_log("terminated")


def test_a_job_can_be_stopped_or_aborted_before_its_server_is_ready(start, out):
    stopped, aborted = (start({"a": "1"}, {"PING": "503"}) for _ in range(2))
    stopped.stop()
    aborted.abort()
    assert stopped.wait().status == "Stopped"
    with pytest.raises(AbortedError):
        aborted.wait()
    assert not out.exists()


RUN = """
import json, re, sys
from traingate.jobs import JobOptions
from traingate.jobs.transform.job import start_transform_job
options = JobOptions(on_log=lambda host, lines: print(*lines, sep="\\n", flush=True))
result = start_transform_job(*json.loads(sys.argv[1]), options).wait()
print(result.status, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def in_a_process(request, model):
    command = [sys.executable, "-c", RUN, json.dumps([request, model])]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_ctrl_c_leaves_no_part_of_a_result(server_image, tmp_path, out, job_scratch):
    data = write_files(tmp_path / "in", {"a": "1\n", "new/b": "2\nhang\n", "z": "3\n"})
    write_files(out, {"z.out": "earlier"})
    request = transform_request(data, out, SplitType="Line", BatchStrategy="SingleRecord")
    with in_a_process(request, model_request(server_image, environment={"HANDLE": HANG})) as process:
        assert "hanging\n" in process.stdout
        eventually((out / "new").exists)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    assert sorted(os.listdir(out)) == ["a.out", "z.out"]
    assert files_under(out) == {"a.out": b"1\n", "z.out": b"earlier"}


def test_a_huge_line_and_a_huge_answer_are_never_held(server_image, tmp_path, out, job_scratch):
    with (tmp_path / "line").open("wb") as line:
        line.truncate(200 * MB)
    request = transform_request(tmp_path / "line", out, SplitType="Line", MaxPayloadInMB=0)
    with in_a_process(request, model_request(server_image)) as process:
        status, peak_kilobytes = process.communicate(timeout=600)[0].split()[-2:]
    assert (status, (out / "line.out").stat().st_size) == ("Completed", 200 * MB)
    assert int(peak_kilobytes) < 200_000
    (out / "line.out").unlink()
