"""The server and the peers that the endpoint and transform benchmarks share."""

import contextlib
import logging
import os
import socket
import subprocess
import sys
from pathlib import Path

from stock import NO_TELEMETRY, keep_containers_on, remove_containers

from traingate.daemon.client import connect
from traingate.daemon.workspace import Workspace

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support.framework_images import catalogue_base
from support.servers import SERVE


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


@contextlib.contextmanager
def peers_network():
    """A workspace whose network has no way out, but whose containers this machine can reach."""
    with Workspace() as workspace:
        with workspace.cleanups.making() as defer:
            options = {"com.docker.network.bridge.enable_ip_masquerade": "false"}
            connect().create_network(workspace.name, "bridge", options, labels=workspace.labels)
            defer(lambda: connect().remove_network(workspace.name))
            defer(lambda: remove_containers(workspace))
        yield workspace


def stock_sessions(workspace: Workspace):
    """Return a function that makes a stock session with a port of its own on 127.0.0.1."""
    import boto3
    from sagemaker.local import LocalSession, image

    create_host = image._SageMakerContainer._create_docker_host

    def create_on_loopback(*arguments, **options):
        host = create_host(*arguments, **options)
        return host | {"ports": [f"127.0.0.1:{ports}" for ports in host["ports"]]}

    def make():
        session = LocalSession(
            boto3.Session("unused", "unused", region_name="us-east-1"), sagemaker_config=NO_TELEMETRY
        )
        containers = {"labels": workspace.labels, "dns": ["127.0.0.1"]}
        settings = {"container_root": str(workspace.folder("jobs")), "serving_port": free_port()}
        session.config = {"local": {"local_code": True, "container_config": containers, **settings}}
        return session

    keep_containers_on(workspace.name)
    logging.disable(logging.WARNING)
    image._SageMakerContainer._create_docker_host = create_on_loopback
    return make


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
