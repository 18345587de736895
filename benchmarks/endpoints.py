"""Endpoints and processing jobs through SDK v2, beside their peers. Name parts to run only those."""

import contextlib
import http.client
import io
import logging
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from harness import median_seconds, report
from serving import echo_image, peers_network, shut_out_aws, stock_sessions
from stock import ROLE

from traingate.daemon.client import connect
from traingate.daemon.workspace import Workspace

BODY, REQUESTS = b"5.1,3.5,1.4,0.2", 1000
HEADERS = {"Content-Type": "application/octet-stream", "Accept": "*/*"}  # What a plain Predictor sends.


def ask(connection: http.client.HTTPConnection) -> None:
    connection.request("POST", "/invocations", BODY, HEADERS)
    assert connection.getresponse().read() == BODY


def run_plainly(image: str, workspace: Workspace) -> http.client.HTTPConnection:
    """`docker run`, and then a request every 5 ms to the container's own address, until one is answered."""
    labels = [f"--label={name}={value}" for name, value in workspace.labels.items()]
    command = ["docker", "run", "--detach", "--network", workspace.name, *labels, image, "serve"]
    container = subprocess.check_output(command, text=True).strip()
    networks = connect().inspect_container(container)["NetworkSettings"]["Networks"]
    while True:
        connection = http.client.HTTPConnection(networks[workspace.name]["IPAddress"], 8080)
        with contextlib.suppress(ConnectionError):
            ask(connection)
            return connection
        time.sleep(0.005)


def deploy(image: str, folder: Path, session, cleanup: contextlib.ExitStack, wait: bool = True):
    """Return a predictor that has given its first answer."""
    from sagemaker.model import Model
    from sagemaker.predictor import Predictor

    place = Path(tempfile.mkdtemp(dir=folder))  # Stock local mode unpacks the archive beside itself.
    with tarfile.open(place / "model.tar.gz", "w:gz") as archive:
        archive.add(__file__, "weights")
    model = Model(image, f"file://{place}/model.tar.gz", ROLE, Predictor, sagemaker_session=session)
    predictor = model.deploy(1, "local", wait=wait)
    cleanup.callback(predictor.delete_endpoint)
    assert predictor.predict(BODY) == BODY
    return predictor


def our_session(folder: Path):
    from traingate.jobs import JobOptions
    from traingate.sdk import LocalSession

    return LocalSession(output_dir=folder / "ours", job_options=JobOptions(on_log=lambda *_: None))


def start(image: str, folder: Path, rounds: int = 3) -> None:
    ours = our_session(folder)
    with peers_network() as workspace, contextlib.ExitStack() as cleanup:
        make = stock_sessions(workspace)
        stock = [make() for _ in range(2 * rounds)]
        rivals = {
            "docker run to the first answer": lambda: run_plainly(image, workspace),
            "stock, deploy() to the first answer": lambda: deploy(image, folder, stock.pop(), cleanup),
            # It blocks until /ping passes all the same, and skips the SDK's sleep of 30 s.
            "stock, with wait=False": lambda: deploy(image, folder, stock.pop(), cleanup, wait=False),
            "traingate, deploy() to the first answer": lambda: deploy(image, folder, ours, cleanup),
        }
        plain, theirs, their_best, our_seconds = median_seconds(rivals, rounds).values()
    report("deploy(), times faster than stock", theirs / our_seconds, at_least=3)
    report("deploy(), times faster than stock with wait=False", their_best / our_seconds, at_least=3)
    report("deploy(), seconds after the server's own start", our_seconds - plain, at_most=1)


def requests(image: str, folder: Path) -> None:
    with peers_network() as workspace, contextlib.ExitStack() as cleanup:
        connection = run_plainly(image, workspace)
        predictor = deploy(image, folder, our_session(folder), cleanup)

        def straight() -> None:
            for _ in range(REQUESTS):
                ask(connection)

        def predicted() -> None:
            for _ in range(REQUESTS):
                assert predictor.predict(BODY) == BODY

        rivals = {
            "http.client, one kept connection to the container's address": straight,
            "predict()": predicted,
        }
        plain, ours = median_seconds(rivals, rounds=15).values()
    report("1,000 requests / straight to the server", ours / plain, at_most=1.5)


def processing(image: str, folder: Path) -> None:
    session = our_session(folder)
    from sagemaker.estimator import Estimator
    from sagemaker.processing import Processor

    rivals = {
        "empty training job": Estimator(
            image, ROLE, 1, "local", container_entry_point=["true"], sagemaker_session=session
        ).fit,
        "empty processing job": Processor(ROLE, image, 1, "local", ["true"], sagemaker_session=session).run,
    }
    with contextlib.redirect_stderr(io.StringIO()):  # Each training job warns that it saved no model.
        training, processed = median_seconds(rivals, rounds=15).values()
    report("empty processing job / empty training job", processed / training, at_most=1.1)


if __name__ == "__main__":
    shut_out_aws()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        built = echo_image(Path(scratch))
        for part in (start, requests, processing):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(built, Path(scratch))
