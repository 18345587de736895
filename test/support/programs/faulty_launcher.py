#!/usr/bin/python3
"""A small script-mode launcher that has the faults named in $FAULTS."""

import json
import os
import signal
import subprocess
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

faults = os.environ.get("FAULTS", "").split()
config = Path("/opt/ml/input/config")
values = json.loads((config / "hyperparameters.json").read_text())
for name, value in values.items():
    with suppress(ValueError):
        values[name] = json.loads(value)

if "phones-home" in faults:
    sys.exit("Temporary failure in name resolution")
if "wipes-checkpoints" in faults:
    for path in Path("/opt/ml/checkpoints").glob("*"):
        path.unlink()
if "wrong-channel" in faults:
    os.environ["SM_CHANNEL_FASTFILE"] = "/opt/ml/input/data/file"
with tarfile.open(values["sagemaker_submit_directory"]) as archive:
    archive.extractall("/tmp/code")

options = [
    word
    for name, value in values.items()
    if not name.startswith("sagemaker_")
    for word in (f"--{name}", str(value))
]
if "splits-words" in faults:
    options = " ".join(options).split()
command = [sys.executable, values["sagemaker_program"], *options]
script = subprocess.Popen(
    command, cwd="/tmp/code", stderr=subprocess.DEVNULL if "hides-stderr" in faults else None
)
if "deaf" not in faults:
    signal.signal(signal.SIGTERM, lambda number, _: script.send_signal(number))
status = script.wait()
if "always-zero" in faults and status:
    Path("/opt/ml/output/failure").write_text("the script failed")
    status = 0
sys.exit(status)
