"""`traingate inspect` beside TensorFlow and PyTorch on small models, and beside `tarfile` on large ones.

Name parts to run only those: mnist, small-pt, 1gb, 1gb-pytorch, 10gb. The last needs 22 GB of free disk.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import google_crc32c
import h5py
import numpy as np
from harness import median_seconds, report
from isal import igzip

from traingate.bundled import RESOURCES_DIR
from traingate.jobs import JobOptions, build_request, run_job

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import framework_images
from support.bundles import entry, index_of

TRAINGATE = [sys.executable, "-m", "traingate"]
TENSOR_VALUES = 12_500_000
TENSORS_PER_GB = 20
LOAD = """
import tarfile, tempfile
import tensorflow as tf
folder = tempfile.mkdtemp()
tarfile.open("/model/model.tar.gz").extractall(folder)
tf.keras.models.load_model(folder + "/my_model.h5", compile=False)
tf.saved_model.load(folder + "/1")
"""
SAVE_SMALL = """
import torch
layers = torch.nn.Sequential(torch.nn.Linear(784, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
torch.save(layers.state_dict(), "/model/model.pt")
"""
SAVE_LARGE = f"""
import sys, safetensors.torch, torch
name, dtype = sys.argv[1], getattr(torch, sys.argv[2])
count = {TENSORS_PER_GB} * 4 // dtype.itemsize
state = {{f"layers.{{n}}.weight": torch.randn({TENSOR_VALUES}).to(dtype) for n in range(count)}}
(torch.save if name.endswith(".pt") else safetensors.torch.save_file)(state, "/model/" + name)
"""
LIST_AND_HASH = """
import hashlib, sys, tarfile
with tarfile.open(sys.argv[1]) as archive:
    for member in archive:
        if member.isfile():
            print(member.name, hashlib.file_digest(archive.extractfile(member), "sha256").hexdigest())
"""


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def inspect(path):
    assert run(*TRAINGATE, "inspect", path).splitlines()[-1].startswith("Sound")


def peak_megabytes(path):
    """The sum of each process's own peak, so the worker that reads HDF5 counts too."""
    peaks = {}
    with subprocess.Popen([*TRAINGATE, "inspect", path], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                for pid in (process.pid, *children):
                    peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.02)
    assert process.returncode == 0
    return sum(peaks.values()) * 1024 / 1e6


@contextmanager
def running(image, folder):
    """Yield a function that runs Python in a container that is already started, so that its start is not timed."""
    options = ["--network=none", f"--volume={folder}:/model", "--entrypoint=sleep"]
    container = run("docker", "run", "--detach", *options, image, "3600")
    try:
        yield lambda *words, program="python3": run("docker", "exec", container, program, "-c", *words)
    finally:
        run("docker", "rm", "--force", container)


def mnist(folder):
    image = os.environ.get("TRAINGATE_TEST_CPU_IMAGE") or run(*TRAINGATE, "build", "cpu").splitlines()[-1]
    resources = RESOURCES_DIR / "mnist"
    inputs = {"training": resources / "data"}
    request = build_request(image, output=folder, script=resources / "mnist.py", inputs=inputs, isolated=True)
    archive = run_job(request, JobOptions()).model_path
    with running(image, archive.parent) as python:
        rivals = {"TensorFlow loads": lambda: python(LOAD), "inspect": lambda: inspect(archive)}
        seconds = median_seconds(rivals, rounds=5)
    report(
        "MNIST archive, TensorFlow / inspect", seconds["TensorFlow loads"] / seconds["inspect"], at_least=10
    )


def small_pt(folder):
    with running(framework_images.current_frameworks_image(), folder) as python:
        python(SAVE_SMALL)
        rivals = {
            "PyTorch loads": lambda: python("import torch; torch.load('/model/model.pt')"),
            "docker exec alone": lambda: python("", program="true"),
            "inspect": lambda: inspect(folder / "model.pt"),
        }
        seconds = median_seconds(rivals, rounds=9)
    loads = seconds["PyTorch loads"] - seconds["docker exec alone"]
    report("Small .pt, PyTorch / inspect", loads / seconds["inspect"], at_least=3)


def tensor():
    return np.random.default_rng(0).standard_normal(TENSOR_VALUES, np.float32)


def keras_archive(folder, suffix):
    values, model = tensor(), folder / "model.weights.h5"
    layers = [{"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 2500]}}]
    with h5py.File(model, "w") as file:
        for number in range(TENSORS_PER_GB):
            name = f"dense_{number}".removesuffix("_0")
            file[f"layers/{name}/vars/0"] = kernel = values.reshape(5000 if number % 2 else 2500, -1)
            settings = {"name": name, "units": kernel.shape[1], "use_bias": False}
            layers.append({"class_name": "Dense", "config": settings})
    if suffix == ".keras":
        weights, model = model, folder / "model.keras"
        with zipfile.ZipFile(model, "w") as archive:
            archive.writestr("metadata.json", "{}")
            archive.writestr(
                "config.json", json.dumps({"class_name": "Sequential", "config": {"layers": layers}})
            )
            archive.write(weights, weights.name)
        weights.unlink()
    return packed(model)


def packed(model):
    path = model.with_name("model.tar.gz")
    with igzip.open(path, "wb", 1) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
        tar.copybufsize = 2**20
        tar.add(model, model.name)
    model.unlink()
    return path


def checkpoint_archive(folder, gigabytes):
    """One tensor is compressed once and repeated as gzip members; a reader must still inflate every one."""
    data, count = tensor().tobytes(), gigabytes * TENSORS_PER_GB
    crc, member = google_crc32c.value(data), igzip.compress(data, 1)
    index = index_of(
        {f"w{n:03}": entry([TENSOR_VALUES], n * len(data), len(data), crc) for n in range(count)}
    )

    def header(name, size):
        info = tarfile.TarInfo(name)
        info.size = size
        return info.tobuf()

    with (folder / "checkpoint.tar.gz").open("wb") as stream:
        start = header("ckpt.index", len(index)) + index + bytes(-len(index) % 512)
        stream.write(igzip.compress(start + header("ckpt.data-00000-of-00001", count * len(data))))
        stream.writelines([member] * count)
        stream.write(igzip.compress(bytes(-count * len(data) % 512 + 1024)))
    return folder / "checkpoint.tar.gz"


def one_gigabyte(folder):
    for name in ("checkpoint", ".h5", ".keras"):
        path = checkpoint_archive(folder, 1) if name == "checkpoint" else keras_archive(folder, name)
        beside_tarfile(name, path)


def one_gigabyte_of_pytorch(folder):
    with running(framework_images.current_frameworks_image(), folder) as python:
        for name, dtype in [
            ("model.safetensors", "float32"),
            ("model.safetensors", "bfloat16"),
            ("model.pt", "float32"),
        ]:
            python(SAVE_LARGE, name, dtype)
            beside_tarfile(f"{name} of {dtype}", packed(folder / name))


def beside_tarfile(name, path):
    os.sync()
    seconds = median_seconds(
        {
            "tarfile lists and hashes": lambda: run(sys.executable, "-c", LIST_AND_HASH, path),
            "inspect": lambda: inspect(path),
        }
    )
    ratio = seconds["inspect"] / seconds["tarfile lists and hashes"]
    report(f"1 GB {name}, inspect / tarfile", ratio, at_most=1)
    report(f"1 GB {name}, peak memory in MB", peak_megabytes(path), at_most=300)
    path.unlink()


def ten_gigabytes(folder):
    if shutil.disk_usage(folder).free < 22 * 10**9:
        print("10 GB: not measured, for lack of 22 GB of free disk")
        return
    seconds, megabytes, copied = {}, {}, {}
    for size in (1, 10):
        path = checkpoint_archive(folder, size)
        os.sync()
        # The disk's share. Through a pipe, so that no file system shares the blocks in place of writing them.
        copy = partial(run, "sh", "-c", 'cat "$0" | cat >"$0.copy"; rm "$0.copy"', path)
        rivals = {f"inspect on {size} GB": partial(inspect, path), f"a plain copy of {size} GB": copy}
        seconds[size], copied[size] = median_seconds(rivals).values()
        megabytes[size] = peak_megabytes(path)
        print(f"  inspect on {size} GB: {megabytes[size]:.0f} MB", flush=True)
    report("Time per GB, 10 GB / 1 GB", seconds[10] / seconds[1] / 10, at_most=1.2)
    report("The same for a plain copy", copied[10] / copied[1] / 10)
    report("Peak memory, 10 GB / 1 GB", megabytes[10] / megabytes[1], at_most=1.25)


PARTS = {
    "mnist": mnist,
    "small-pt": small_pt,
    "1gb": one_gigabyte,
    "1gb-pytorch": one_gigabyte_of_pytorch,
    "10gb": ten_gigabytes,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as temporary:
            PARTS[part](Path(temporary))
