"""The process in which HDF5 is read: a task a line in, an outcome a line out."""

import json
import resource
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from traingate.artifacts.formats import keras_h5  # noqa: F401  Loaded while the first task is on its way.
from traingate.artifacts.formats.verify import verify
from traingate.artifacts.records import Task
from traingate.serialization.limits import Limits

_MAX_HEAP_BYTES = 4 * 2**30


def serve() -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # A lower limit is already in force.
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_HEAP_BYTES, _MAX_HEAP_BYTES))
    for line in sys.stdin:
        print(json.dumps(_answer(json.loads(line))), flush=True)


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    task, limits = Task(**request["task"]), Limits(**request["limits"])

    def tick() -> None:
        # The timer counts processor time, so a busy machine cannot trip it; and the kernel ends the
        # process, so a loop inside the library cannot hold it off.
        signal.setitimer(signal.ITIMER_PROF, limits.stall_seconds)

    tick()
    model, findings, role = verify(task, limits, Path(request["folder"]), tick)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {
        "model": model and model.to_dict(),
        "findings": [asdict(found) for found in findings],
        "role": role,
    }
