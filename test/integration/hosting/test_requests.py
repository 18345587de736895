"""What reaches an endpoint's container, and what comes back."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.jobs import eventually
from traingate.daemon.client import connect
from traingate.daemon.workspace import WORKSPACE_LABEL
from traingate.errors import UsageError
from traingate.jobs.hosting import endpoint as endpoints
from traingate.jobs.hosting.endpoint import ModelError

RUN_THE_BODY = "exec(body)"


def model_error(endpoint, code):
    with pytest.raises(ModelError) as caught:
        endpoint.invoke(code)
    return caught.value


def test_bytes_go_unchanged_and_only_the_defined_headers_pass(serve):
    seen = "json.dumps([sys.argv[1:], *headers])"
    endpoint = serve(HANDLE=f"more.update({{'X-Secret': '1', 'X-Amzn-SageMaker-Custom-Attributes': {seen}}})")
    body = bytes(range(256)) * 100
    answer = endpoint.invoke(body, content_type="image/x-raw", accept="text/csv", custom_attributes="a=1")
    assert (answer.body, answer.content_type) == (body, "image/x-raw")
    assert json.loads(answer.custom_attributes) == [
        [], "Host", "Content-Type", "Accept", "X-Amzn-SageMaker-Custom-Attributes", "Content-Length"
    ]  # fmt: skip
    response = endpoint.invoke_endpoint(Body=b"")
    assert json.loads(response["CustomAttributes"]) == [[], "Host", "Content-Length"]
    assert set(response) == {
        "Body",
        "ContentType",
        "CustomAttributes",
        "InvokedProductionVariant",
        "ResponseMetadata",
    }
    for fields, said in (
        ({"Authorization": "x"}, "Authorization is not a field"),
        ({"Accept": "a" * 1025}, "maximum is 1024"),
        ({"Accept": "a\r\nX-Other: 1"}, "line break"),
        ({"TargetModel": "a.tar.gz"}, "multi-model"),
        ({"TargetVariant": "other"}, "no variant other"),
        ({"Body": [1, 2]}, "is a list"),
    ):
        with pytest.raises(UsageError, match=said):
            endpoint.invoke_endpoint(**{"Body": b"", **fields})


def test_errors_and_limits_are_never_taken_for_predictions(serve, monkeypatch):
    endpoint = serve(HANDLE=RUN_THE_BODY)
    for status in (302, 415, 503):
        error = model_error(endpoint, f"status, answer = {status}, 'x' * 5000")
        assert (error.status, error.message) == (status, "x" * 2048)
        assert (error.response["OriginalStatusCode"], error.response["Error"]["Code"]) == (
            status,
            "ModelError",
        )
    limit = 6 * 2**20
    assert len(endpoint.invoke(b"#" * limit).body) == limit
    with pytest.raises(UsageError, match="6,291,456 bytes"):
        endpoint.invoke(b"#" * (limit + 1))
    assert "over the limit" in model_error(endpoint, f"answer = bytes({limit + 1})").message
    cut = model_error(endpoint, "more['Content-Length'] = 999; self.close_connection = True")
    assert (cut.status, "broke off" in cut.message) == (0, True)
    monkeypatch.setattr(endpoints, "ANSWER_SECONDS", 1)
    dribble = "self.connection.send(b'HTTP/1.1 200 OK\\r\\n\\r\\n')\nwhile self.connection.send(b'.'): time.sleep(.1)"
    late = model_error(endpoint, dribble)
    assert (late.status, late.cause) == (0, "too-slow")
    monkeypatch.setattr(endpoints, "ANSWER_SECONDS", 60)
    assert endpoint.invoke("answer = 'still there'").text == "still there"
    assert model_error(endpoint, "os._exit(7)").status == 0
    eventually(lambda: endpoint.describe()["EndpointStatus"] == "Failed")
    assert "exit code 7" in endpoint.describe()["FailureReason"]


def test_the_payload_limit_is_a_setting(serve):
    assert len(serve(options={"max_payload_bytes": 25 * 10**6}).invoke(bytes(7 * 2**20)).body) == 7 * 2**20


def test_many_endpoints_answer_at_once_and_a_closed_one_publishes_nothing(serve, job_scratch):
    with ThreadPoolExecutor(8) as pool:
        started = list(pool.map(lambda name: serve(HANDLE=f"answer = b'{name}' + body"), "abc"))
        answers = pool.map(lambda n: started[n % 3].invoke(str(n)).text, range(60))
        assert list(answers) == [f"{'abc'[n % 3]}{n}" for n in range(60)]
    assert published(job_scratch) == []


def published(scratch):
    ours = [
        c for c in connect().containers() if c["Labels"].get(WORKSPACE_LABEL, "").startswith(str(scratch))
    ]
    assert ours
    return [port["IP"] for container in ours for port in container["Ports"] if "PublicPort" in port]


# The caller's address, and then whether a server of this test's own can be reached from the container.
CALL_BACK = """
import socket
def reaches(address):
    try:
        return bool(socket.create_connection((address, int(body)), 1))
    except OSError:
        return False
caller = self.client_address[0]
answer = json.dumps([caller, reaches(caller), reaches(caller.rpartition(".")[0] + ".1")])
"""


def test_requests_come_from_outside_the_loopback_and_isolation_leaves_no_way_back(
    serve, monkeypatch, job_scratch
):
    monkeypatch.setenv("TRAINGATE_OFFLINE", "0")
    with socket.create_server(("0.0.0.0", 0)) as ours:
        port = str(ours.getsockname()[1])
        caller, *reached = json.loads(serve(HANDLE=CALL_BACK, isolated=True).invoke(port).text)
        assert (caller.startswith("127."), reached) == (False, [False, False])
        caller, *reached = json.loads(serve(HANDLE=CALL_BACK).invoke(port).text)
        assert (caller.startswith("127."), reached[1]) == (False, True)
    assert published(job_scratch) == ["127.0.0.1"]


def test_deleting_sends_sigterm_and_then_sigkill(serve):
    polite = serve(ON_TERM="time.sleep(0.3); print('drained', flush=True); os._exit(0)")
    polite.delete()
    assert polite.log_tail.endswith("drained\n")
    deaf = serve(ON_TERM="print('not now', flush=True)", options={"grace_seconds": 1})
    deaf.delete()
    assert deaf.log_tail.endswith("not now\n")
    with pytest.raises(UsageError, match="has been deleted"):
        deaf.invoke("")


@pytest.mark.parametrize(
    ("status", "said"),  # aws/amazon-sagemaker-examples 1800 and 4839
    [(415, "had Content-Type: text/plain"), (406, "had no Accept"), (400, None)],
)
def test_a_refused_type_is_quoted(serve, status, said):
    with pytest.raises(ModelError) as caught:
        serve(HANDLE=f"status = {status}").invoke(b"1", content_type="text/plain")
    assert caught.value.cause == (said and "content-type")
    assert (said or "status 400") in str(caught.value)
