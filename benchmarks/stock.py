"""Run jobs through the SageMaker SDK's own local mode, with no way to reach AWS.

    with StockLocalMode() as stock:
        result = stock.fit(image, output, script=..., inputs={"training": folder})

The SDK lives in one child process that has no network, so its import is outside every timing. Its
containers join an internal network, and are removed at the end. It needs Docker Compose and `unshare`.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from traingate.daemon.client import connect
from traingate.daemon.containers import remove_container
from traingate.daemon.workspace import WORKSPACE_LABEL, Workspace

ROLE = "arn:aws:iam::000000000000:role/SageMakerRole"
NO_TELEMETRY = {"SchemaVersion": "1.0", "SageMaker": {"PythonSDK": {"Modules": {"TelemetryOptOut": True}}}}


@dataclass(frozen=True)
class StockResult:
    succeeded: bool
    """`fit` returned, which is all that stock local mode tells its caller."""
    error: str
    log: str
    seconds: float


class StockLocalMode:
    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            workspace = cleanup.enter_context(Workspace())
            options = {"com.docker.network.bridge.inhibit_ipv4": "true"}
            connect().create_network(
                workspace.name, "bridge", options, internal=True, labels=workspace.labels
            )
            cleanup.callback(connect().remove_network, workspace.name)
            cleanup.callback(remove_containers, workspace)
            variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
            variables |= {"AWS_EC2_METADATA_DISABLED": "true", "SAGEMAKER_SUPPRESS_V2_WARNING": "1"}
            offline = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
            settings = json.dumps([workspace.name, str(workspace.folder("jobs")), workspace.labels])
            self._child = subprocess.Popen(
                [*offline, sys.executable, __file__, settings],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            cleanup.enter_context(self._child)
            self._answer()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def fit(
        self,
        image: str,
        output: Path,
        *,
        script: Path | None = None,
        inputs: Mapping[str, Path] | None = None,
        hosts: int = 1,
        **estimator_options: Any,
    ) -> StockResult:
        """Use the TensorFlow estimator with a script, or else the generic one. Options must fit in JSON."""
        options = {"image_uri": image, "output_path": f"file://{output}", "instance_count": hosts}
        if script:
            options |= {"entry_point": str(script), "model_dir": "/opt/ml/model"}
        channels = {name: f"file://{path}" for name, path in (inputs or {}).items()}
        print(json.dumps([options | estimator_options, channels]), file=self._child.stdin, flush=True)
        return StockResult(**self._answer())

    def _answer(self) -> dict[str, Any]:
        line = self._child.stdout.readline()
        if not line:
            raise RuntimeError("The process that runs stock local mode ended; its error is above.")
        return json.loads(line)


def remove_containers(workspace: Workspace) -> None:
    for container in connect().containers(all=True, filters={"label": f"{WORKSPACE_LABEL}={workspace.path}"}):
        remove_container(container["Id"])


def _serve(network: str, root: str, labels: dict[str, str]) -> None:
    """Run one job for each line of stdin."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    import boto3
    from sagemaker.estimator import Estimator
    from sagemaker.local import LocalSession
    from sagemaker.tensorflow import TensorFlow

    keep_containers_on(network)
    keys = boto3.Session("unused", "unused", region_name="us-east-1")
    session = LocalSession(keys, sagemaker_config=NO_TELEMETRY)
    containers = {"labels": labels, "dns": ["127.0.0.1"]}
    session.config = {"local": {"local_code": True, "container_root": root, "container_config": containers}}
    print("{}", file=answers)
    for line in sys.stdin:
        options, channels = json.loads(line)
        kind = TensorFlow if "entry_point" in options else Estimator
        log, error, started = io.StringIO(), "", time.perf_counter()
        try:
            with contextlib.redirect_stdout(log):
                kind(role=ROLE, instance_type="local", sagemaker_session=session, **options).fit(
                    channels or None
                )
        except Exception as raised:
            error = f"{type(raised).__name__}: {raised}"
        seconds = time.perf_counter() - started
        result = {"succeeded": not error, "error": error, "log": log.getvalue(), "seconds": seconds}
        print(json.dumps(result), file=answers)


def keep_containers_on(network: str) -> None:
    """The SDK's own network is an ordinary bridge, and no setting changes that."""
    import logging

    import yaml
    from sagemaker.local.image import DOCKER_COMPOSE_FILENAME, _SageMakerContainer

    logging.disable(logging.INFO)
    generate = _SageMakerContainer._generate_compose_file

    def generate_on_our_network(self: Any, *arguments: Any, **options: Any) -> Any:
        content = generate(self, *arguments, **options)
        content["networks"] = {"sagemaker-local": {"external": True, "name": network}}
        Path(self.container_root, DOCKER_COMPOSE_FILENAME).write_text(yaml.dump(content))
        return content

    _SageMakerContainer._generate_compose_file = generate_on_our_network


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
