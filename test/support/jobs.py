"""Shell jobs, and what they leave behind."""

import tarfile
import time
from contextlib import contextmanager

import pytest

from traingate.daemon.client import connect
from traingate.daemon.containers import create_container
from traingate.daemon.workspace import WORKSPACE_LABEL, Workspace
from traingate.jobs import build_request
from traingate.jobs.service_model import service_shapes

needs_preferences = pytest.mark.skipif(
    "InstancePreference" not in service_shapes(), reason="this botocore is older than InstancePreferences"
)

# Runs $SCRIPT, so that one image serves every test.
TRAIN = """#!/bin/bash
HOST=$(grep -o '"current_host": "[^"]*' /opt/ml/input/config/resourceconfig.json | cut -d'"' -f4)
M=/opt/ml/model D=/opt/ml/input/data
await() { until "$@" >/dev/null 2>&1; do sleep 0.05; done; }
idle() { echo ready; while :; do sleep 0.05; done; }
eval "$SCRIPT"
"""


def shell_request(image, script, output, /, **fields):
    environment = {"SCRIPT": script, **fields.pop("environment", {})}
    return build_request(image, output=output, environment=environment, **fields)


def files_in(archive):
    """Map the name of each regular file in an archive to its text."""
    with tarfile.open(archive) as tar:
        return {m.name: tar.extractfile(m).read().decode("latin-1") for m in tar if m.isfile()}


def source_of(request, index=0):
    return request["InputDataConfig"][index]["DataSource"]["S3DataSource"]


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def leftovers(scratch):
    """Everything that runs with this TRAINGATE_SCRATCH have in Docker and on disk."""
    docker, labelled = connect(), {"label": WORKSPACE_LABEL}
    things = [*docker.containers(all=True, filters=labelled), *docker.networks(filters=labelled)]
    ours = [thing["Id"] for thing in things if thing["Labels"][WORKSPACE_LABEL].startswith(f"{scratch}/")]
    return [*ours, *scratch.glob("traingate-*/*")]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def short_of_memory(image, script):
    """A container with 32 MiB, which has yet to be started."""
    with Workspace() as workspace:
        yield create_container(
            workspace,
            image,
            config={"Entrypoint": ["sh", "-c", script], "Cmd": []},
            host_config={"Init": True, "Memory": 2**25, "MemorySwap": 2**25},
        )
