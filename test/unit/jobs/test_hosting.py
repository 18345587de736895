"""What hosting refuses, and how it reads a log and the kernel's table of sockets."""

import ipaddress
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traingate.causes.failure import Failure
from traingate.causes.matching import diagnose
from traingate.errors import UsageError
from traingate.jobs import model_request
from traingate.jobs.hosting.endpoint import validate_config
from traingate.jobs.hosting.listeners import parse_table
from traingate.jobs.hosting.model import validate_model
from traingate.jobs.request_file import kind_of

HELD = ["code", "code/inference.py", "export", "export/my model.pt"]


def diagnose_server(log):
    return diagnose(Failure(kind="serving", log=log, error=log, model_paths=HELD))


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: '/opt/ml/model/my model.pt'", "too-deep"),
        ("ValueError: File not found: filepath=/opt/ml/model/model.keras. Please ensure", "missing-file"),
        ("OSError: SavedModel file does not exist at: /opt/ml/model/1/{saved_model.pb}", "missing-file"),
        ("cat: /opt/ml/model/weights: No such file or directory", "missing-file"),
        ("KeyError: 'x' not found in /opt/ml/model/code/inference.py", None),
        ("Loading /opt/ml/model/absent", None),
        ("/usr/bin/serve: 3: exec: gunicorn: not found", "missing-program"),
        ("/usr/bin/python3: No module named gunicorn", "missing-module"),
        ("WARNING: No module named 'tensorrt'; going on without it", None),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'labels.txt'", None),
        ("ImportError: libGL.so.1: cannot open shared object file: No such file", "missing-library"),
        ("W dso_loader.cc:64] dlerror: libcudart.so.11.0: cannot open shared object file", None),
        ("tensorflow_model_server: error while loading shared libraries: libcuda.so.1: cannot", "no-gpu"),
        (
            "AttributeError: Can't get attribute 'Net' on <module '__main__' from 'gunicorn'>",
            "pickled-in-main",
        ),
        ("AttributeError: Can't get attribute 'Net' on <module 'layers' from 'layers.py'>", None),
        ("[Errno 2] No such file or directory: '/opt/ml/output/data/labels.json'", "training-only-file"),
        ("<title>502 Bad Gateway</title>", "nothing-behind-proxy"),
        ("ModuleNotFoundError: No module named 'flask'\n<title>502 Bad Gateway</title>", "missing-module"),
        ("sqlite3.OperationalError: attempt to write a readonly database", "read-only-model"),
        ("No module named 'optional'\nOSError: [Errno 30] Read-only file system: 'x'", "read-only-model"),
    ],
)
def test_a_log_names_its_cause_or_none(log, cause):
    found = diagnose_server(log)
    assert (found and found.cause) == cause


@given(
    st.lists(
        st.sampled_from(["/opt/ml/model/", "not found", "'", "..", "\n", "No module named "]) | st.text()
    )
)
def test_any_log_can_be_read(pieces):
    found = diagnose_server("".join(pieces))
    assert found is None or (found.problem and found.remedy)


@given(st.ip_addresses(), st.integers(1, 65535))
def test_a_listener_is_read_back_from_the_kernels_table(address, port):
    digits = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", address.packed))
    rows = [f" 0: {digits}:{port:04X} 00000000:0000 {state} 0 0" for state in ("01", "0A")]
    expected = getattr(address, "ipv4_mapped", None) or ipaddress.ip_address(address.packed)
    assert parse_table("\n".join(["sl local_address", *rows])) == [(expected, port)]


@pytest.mark.parametrize(
    ("container", "said"),
    [
        ({"Mode": "MultiModel"}, "multi-model endpoint runs only on SageMaker"),
        ({"ModelPackageName": "package"}, "model registry"),
        ({"Environment": {f"N{n}": "x" * 1000 for n in range(40)}}, "the maximum is 32,768"),
        ({"ModelDataUrl": "model.tar.gz"}, "must begin with s3:// or file://"),
        ({"ModelDataURL": "s3://a/b"}, "Did you mean ModelDataUrl"),
    ],
)
def test_a_model_is_refused_by_name(container, said):
    request = model_request("image", environment={f"N{n}": "x" * 1000 for n in range(30)})
    validate_model(request)
    request["PrimaryContainer"] |= container
    with pytest.raises(UsageError, match=said):
        validate_model(request)


VARIANT = {"VariantName": "a", "ModelName": "m", "InstanceType": "ml.m5.large"}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"ProductionVariants": [VARIANT, VARIANT]}, "several variants"),
        (
            {
                "ProductionVariants": [
                    VARIANT | {"ServerlessConfig": {"MemorySizeInMB": 1024, "MaxConcurrency": 1}}
                ]
            },
            "serverless",
        ),
        ({"AsyncInferenceConfig": {"OutputConfig": {}}}, "asynchronous"),
    ],
)
def test_other_kinds_of_endpoint_are_refused_by_name(fields, said):
    config = {"EndpointConfigName": "c", "ProductionVariants": [VARIANT]}
    validate_config(config)
    with pytest.raises(UsageError, match=said):
        validate_config(config | fields)


def test_any_field_of_its_own_tells_a_requests_kind():
    requests = [
        {"ProcessingInputs": []},
        {"AppSpecification": {}},
        {"ModelName": ""},
        {"TransformOutput": {}},
        {},
    ]
    assert list(map(kind_of, requests)) == ["processing", "processing", "transform", "transform", "training"]
