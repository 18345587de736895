"""Batch transform beside stock local mode, and its growth in time and memory. Name parts to run only those."""

import contextlib
import filecmp
import io
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import median_seconds, report
from stock import _NO_TELEMETRY, _ROLE, _keep_containers_on, _remove_containers

from traingate.daemon.client import connect
from traingate.daemon.workspace import Workspace
from traingate.jobs import model_request, start_transform_job

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support.framework_images import catalogue_base
from support.servers import SERVE
from support.transforms import transform_request

CSV = {"ContentType": "text/csv", "Accept": "text/csv", "SplitType": "Line"}
MEASURE = """
import json, re, sys, time
from traingate.jobs import start_transform_job
started = time.perf_counter()
result = start_transform_job(*json.loads(sys.argv[1])).wait()
assert result.succeeded, result.explain()
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - started, int(peak) / 1000)
"""


def shut_out_aws() -> None:
    """Stock local mode needs a port on this machine, so it cannot be cut off. Its calls meet a closed port."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        HTTPS_PROXY="http://127.0.0.1:9",
        SAGEMAKER_SUPPRESS_V2_WARNING="1",
        TRAINGATE_OFFLINE="1",
    )


def echo_image(folder: Path) -> str:
    """A server that answers with what it was sent, so that nearly all of the time is the runner's."""
    (folder / "image").mkdir()
    (folder / "image/serve").write_text(SERVE)
    (folder / "image/serve").chmod(0o755)
    (folder / "image/Dockerfile").write_text(f"FROM {catalogue_base('python')}\nCOPY serve /usr/local/bin/\n")
    return subprocess.check_output(["docker", "build", "-q", folder / "image"], text=True).strip()


def lines(folder: Path, megabytes: int, row_bytes: int = 50) -> Path:
    path = folder / f"{megabytes}-{row_bytes}.csv"
    if not path.exists():
        columns = b",0.2500000" * (row_bytes // 10 - 1)
        megabyte = b"".join(b"%09d%s\n" % (number, columns) for number in range(10**6 // row_bytes))
        with path.open("wb") as file:
            file.writelines([megabyte] * megabytes)
    return path


@contextlib.contextmanager
def stock_transformer(image: str, folder: Path):
    """Yield a function that runs one stock transform, on a port of 127.0.0.1 and with nothing left after."""
    import boto3
    from sagemaker.local import LocalSession
    from sagemaker.local.image import _SageMakerContainer
    from sagemaker.model import Model

    create_host = _SageMakerContainer._create_docker_host

    def create_on_loopback(*arguments, **options):
        host = create_host(*arguments, **options)
        return host | {"ports": [f"127.0.0.1:{ports}" for ports in host["ports"]]}

    def transform(data: Path) -> None:
        model = Model(image, f"file://{workspace.folder('model')}", _ROLE, sagemaker_session=session)
        transformer = model.transformer(1, "local", output_path=f"file://{folder}", accept="text/csv")
        with contextlib.redirect_stdout(io.StringIO()):
            transformer.transform(f"file://{data}", content_type="text/csv", split_type="Line", wait=False)

    with Workspace() as workspace:
        with workspace.cleanups.making() as defer:
            connect().create_network(workspace.name, "bridge", labels=workspace.labels)
            defer(lambda: connect().remove_network(workspace.name))
            defer(lambda: _remove_containers(workspace))
        _keep_containers_on(workspace.name)
        logging.disable(logging.WARNING)
        _SageMakerContainer._create_docker_host = create_on_loopback
        keys = boto3.Session("unused", "unused", region_name="us-east-1")
        session = LocalSession(keys, sagemaker_config=_NO_TELEMETRY)
        settings = {"container_root": str(workspace.folder("jobs")), "serving_port": free_port()}
        containers = {"labels": workspace.labels, "dns": ["127.0.0.1"]}
        session.config = {"local": {"local_code": True, "container_config": containers, **settings}}
        folder.mkdir()
        yield transform


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def stock(image: str, folder: Path) -> None:
    # Stock local mode copies the whole batch for each line, so rows of 50 bytes would take it many minutes.
    data = lines(folder, 100, row_bytes=2000)

    def ours() -> None:
        result = start_transform_job(
            transform_request(data, folder / "ours", **CSV), model_request(image)
        ).wait()
        assert result.succeeded, result.explain()

    with stock_transformer(image, folder / "stock") as transform:
        rivals = {"stock, 100 MB": lambda: transform(data), "traingate, 100 MB": ours}
        theirs, our_seconds = median_seconds(rivals).values()
    for result in (next(folder.glob("stock/**/*.out")), folder / f"ours/{data.name}.out"):
        assert filecmp.cmp(data, result, shallow=False), f"{result} is not what the server answered"
    report("100 MB of 2 kB lines, times faster than stock", theirs / our_seconds, at_least=1)


def measured(what: str, image: str, data: Path, **fields) -> tuple[float, float]:
    """Run the job in a process of its own, to tell its peak memory."""
    job = [transform_request(data, data.parent / "ours", **CSV, **fields), model_request(image)]
    seconds, megabytes = map(
        float, subprocess.check_output([sys.executable, "-c", MEASURE, json.dumps(job)]).split()
    )
    (data.parent / f"ours/{data.name}.out").unlink()
    print(f"  {what}: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)
    return seconds, megabytes


def scaling(image: str, folder: Path) -> None:
    (small, _), (half, _), (large, memory) = (
        measured(f"{size} MB", image, lines(folder, size)) for size in (100, 500, 1000)
    )
    report("1 GB / 100 MB (10 is linear)", large / small, at_most=10)
    report("1 GB / 500 MB (2 is linear)", large / half)
    report("1 GB, peak MB", memory, at_most=200)
    _, memory = measured("1000 MB in requests of 100 MB", image, lines(folder, 1000), MaxPayloadInMB=100)
    report("1 GB in the largest requests, peak MB", memory, at_most=200)


def join(image: str, folder: Path) -> None:
    filters = {"InputFilter": "$[1:]", "JoinSource": "Input", "OutputFilter": "$[0,-1]"}
    seconds, _ = measured(
        "100 MB, filtered and joined", image, lines(folder, 100), AssembleWith="Line", DataProcessing=filters
    )
    report("thousands of joined rows a second", 2000 / seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        built = echo_image(Path(scratch))
        shut_out_aws()
        for part in (stock, scaling, join):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(built, Path(scratch))
