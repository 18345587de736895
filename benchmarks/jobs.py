"""The runner beside `docker run`, stock local mode and `cat`. Name parts to run only those."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import median_seconds, report
from stock import StockLocalMode

from traingate.daemon.containers import create_container, remove_container, start_container, wait_for_exit
from traingate.daemon.workspace import Workspace
from traingate.images.build.base import ensure_base
from traingate.jobs import build_request, run_job
from traingate.runner.network import JobNetwork

os.environ.update(AWS_EC2_METADATA_DISABLED="true", SAGEMAKER_SUPPRESS_V2_WARNING="1", TRAINGATE_OFFLINE="1")
MIB = 2**20
# Runs a job in a process of its own, to tell its peak memory and the time after the container's last word.
MEASURE = """
import json, re, sys, time
from traingate.jobs import JobOptions, run_job
said = []
result = run_job(json.loads(sys.argv[1]), JobOptions(on_log=lambda *_: said.append(time.perf_counter())))
assert result.succeeded, result.explain()
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - said[-1], int(peak) / 1000)
"""
# Times our import and setup, then fit(). The SDK's import is left out: a script pays it with any session.
FIRST_FIT = """
import sys, time
from sagemaker.estimator import Estimator
started = time.perf_counter()
from traingate.sdk import LocalSession
settings = {"output_path": f"file://{sys.argv[2]}", "sagemaker_session": LocalSession()}
estimator = Estimator(sys.argv[1], "SageMakerRole", 1, "local", **settings)
made = time.perf_counter()
estimator.fit()
print(made - started, time.perf_counter() - made)
"""


def shell_image(folder: Path) -> str:
    base = os.environ.get("TRAINGATE_TEST_BASE") or ensure_base()
    (folder / "train").write_text(
        '#!/bin/bash\ncd /opt/ml/model 2>/dev/null; D=/opt/ml/input/data; eval "$SCRIPT"\n'
    )
    (folder / "train").chmod(0o755)
    (folder / "Dockerfile").write_text(f"FROM {base}\nCOPY train /usr/local/bin/\n")
    return subprocess.check_output(["docker", "build", "-q", folder], text=True).strip()


def docker_runner(image: str):
    return lambda: subprocess.run(["docker", "run", "--rm", image, "train"], check=True)


def on_a_network_of_its_own(image: str) -> None:
    """The least that Docker takes for what every job gets, with no command to start."""
    with Workspace() as workspace:
        network = JobNetwork(workspace, True, threading.Event())
        config = {"Entrypoint": ["train"]}
        network.create()
        container = create_container(workspace, image, config=config, host_config=network.host_config())
        start_container(container)
        wait_for_exit(container)
        remove_container(container)
        network.remove()


def fitter(image: str, output: Path, script: str = "true", hosts: int = 1, inputs: str | None = None):
    from sagemaker.estimator import Estimator

    from traingate.sdk import LocalSession

    settings = {"output_path": f"file://{output}", "environment": {"SCRIPT": script}}
    estimator = Estimator(
        image, "SageMakerRole", hosts, "local", sagemaker_session=LocalSession(), **settings
    )
    return lambda: estimator.fit(inputs)


def stock_fitter(stock: StockLocalMode, image: str, output: Path, script: str = "true", **settings):
    def fit() -> None:
        escaped = script.replace("$", "$$")  # Stock local mode lets Compose expand variables.
        result = stock.fit(image, output, environment={"SCRIPT": escaped}, **settings)
        assert result.succeeded, result.error

    return fit


def weights(folder: Path) -> Path:
    if not (folder / "weights").exists():
        (folder / "weights").mkdir()
        np.random.default_rng(0).standard_normal(128 * MIB, dtype="float32").tofile(folder / "weights/w")
    return folder / "weights"


def empty(image: str, folder: Path) -> None:
    with StockLocalMode() as stock:
        one = {
            "docker run": docker_runner(image),
            "traingate": fitter(image, folder / "ours"),
            "Docker's API, with a network": partial(on_a_network_of_its_own, image),
        }
        plain, ours, bare = median_seconds(one, rounds=15).values()
        report("empty job / docker run", ours / plain, at_most=1.2)
        report("empty job / Docker's API with a network", ours / bare)
        four = {
            "stock, 4 hosts": stock_fitter(stock, image, folder / "stock", hosts=4),
            "traingate, 4 hosts": fitter(image, folder / "ours", hosts=4),
        }
        theirs, ours = median_seconds(four, rounds=5).values()
        report("4 hosts, times faster than stock", theirs / ours, at_least=2.5)


def fresh(image: str, folder: Path) -> None:
    """A user's first job, in a process that has yet to import or cache anything of ours."""
    setups, fits = [], []

    def first_fit() -> None:
        script = [sys.executable, "-c", FIRST_FIT, image, folder / "ours"]
        said = subprocess.run(script, check=True, capture_output=True, text=True).stdout
        setup, fit = map(float, said.splitlines()[-1].split())
        setups.append(setup)
        fits.append(fit)

    command = [sys.executable, "-m", "traingate", "run", image, "--output", folder / "ours"]
    rivals = {
        "docker run": docker_runner(image),
        "traingate run": lambda: subprocess.run(command, check=True, capture_output=True),
        "a script that imports the SDK and fits": first_fit,
    }
    plain, whole, _ = median_seconds(rivals, rounds=15).values()
    setup, fit = map(statistics.median, (setups, fits))
    print(f"  in that script: {setup:.2f} s to make the session and estimator, {fit:.2f} s in fit()")
    report("first fit() / docker run", fit / plain, at_most=1.5)
    report("traingate run / docker run", whole / plain, at_most=2)


def packing(image: str, folder: Path) -> None:
    copy, data = "cp $D/training/w .", weights(folder)
    with StockLocalMode() as stock:
        rivals = {
            "stock, 512 MiB": stock_fitter(stock, image, folder / "stock", copy, inputs={"training": data}),
            "traingate, 512 MiB": fitter(image, folder / "ours", copy, inputs=f"file://{data}"),
        }
        theirs, ours = median_seconds(rivals).values()
    report("512 MiB, times faster than stock", theirs / ours, at_least=10)
    theirs, ours = ((folder / name / "model.tar.gz").stat().st_size for name in ("stock", "ours"))
    report("archive, % larger than stock's", 100 * (ours / theirs - 1), at_most=2)


def plain_copy(folder: Path, files: int) -> float:
    """The disk's share of packing: join files that were just written into one, and remove them."""
    write = f"mkdir made; for n in $(seq {files}); do cp {weights(folder).name}/w made/$n; done"
    subprocess.run(write, shell=True, cwd=folder, check=True)
    started = time.perf_counter()
    # Through a pipe, so that no file system shares the blocks in place of writing them.
    subprocess.run("cat made/* | cat >joined; rm -r made", shell=True, cwd=folder, check=True)
    seconds = time.perf_counter() - started
    (folder / "joined").unlink()
    print(f"  a plain copy of {files} x 512 MiB: {seconds:.2f} s")
    return seconds


def scaling(image: str, folder: Path) -> None:
    def collect(script: str) -> list[float]:
        environment, inputs = {"SCRIPT": f"{script}; echo written"}, {"training": weights(folder)}
        request = build_request(
            image, output=folder / "ours", environment=environment, inputs=inputs, input_mode="FastFile"
        )
        # Or a small job would pay to remove the last large model.
        shutil.rmtree(folder / "ours", ignore_errors=True)
        measured = subprocess.check_output([sys.executable, "-c", MEASURE, json.dumps(request)])
        seconds, megabytes = map(float, measured.split())
        print(f"  {script}: {seconds:.2f} s to pack and clean up, {megabytes:.0f} MB")
        return [seconds, megabytes]

    def copies(count: int) -> list[float]:
        return collect(f"for n in $(seq {count}); do cp $D/training/w $n; done")

    # The disk varies widely from one round to the next.
    rounds = [(*copies(1), *copies(10), plain_copy(folder, 1), plain_copy(folder, 10)) for _ in range(3)]
    small, _, large, memory, small_copy, large_copy = map(statistics.median, zip(*rounds, strict=True))
    report("5 GiB / 512 MiB", large / small, at_most=11)
    report("5 GiB, peak MB", memory, at_most=200)
    report("A plain copy of the same, 5 GiB / 512 MiB", large_copy / small_copy)
    (few, _), (many, _) = (
        collect(f"head -c {n}K $D/training/w | split -b 1K -a 5") for n in (10_000, 100_000)
    )
    report("100,000 files / 10,000 (10 is linear)", many / few)


def pipe(image: str, folder: Path) -> None:
    epochs, data = 8, weights(folder)
    script = (
        f"date +%s.%N; for e in $(seq 0 {epochs - 1}); do until [ -p $D/t_$e ]; do sleep 0.005; done;"
        "cat $D/t_$e >/dev/null; done; date +%s.%N"
    )
    request = build_request(
        image, output=folder / "ours", environment={"SCRIPT": script}, inputs={"t": data}, input_mode="Pipe"
    )
    began, ended = map(float, run_job(request).hosts[0].log_tail.split())
    os.mkfifo(folder / "fifo")
    started = time.perf_counter()
    for _ in range(epochs):
        subprocess.run("cat weights/w >fifo & cat fifo >/dev/null; wait", shell=True, cwd=folder, check=True)
    plain = time.perf_counter() - started
    print(f"  cat: {epochs * 512 / plain:.0f} MiB/s\n  Pipe mode: {epochs * 512 / (ended - began):.0f} MiB/s")
    report("Pipe mode / cat", plain / (ended - began), at_least=0.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        built = shell_image(Path(scratch))
        for part in (empty, fresh, packing, scaling, pipe):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(built, Path(scratch))
