"""Run probe jobs: submit a probe as a user's script, and read what it saw."""

import json
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from traingate.checks.core.outcomes import Failed
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import OPTIONS, Steer, request_for, require_completed, run_request
from traingate.frameworks import FRAMEWORKS
from traingate.jobs.result import JobResult
from traingate.probes.inside import contract_script
from traingate.runner.options import JobOptions

SCRIPT_NAME = "traingate_probe.py"
PROBE_METRICS = {"probe_stdout": r"probe_stdout=([0-9.]+);", "probe_stderr": r"probe_stderr=([0-9.]+);"}
_MAX_FACTS_BYTES = 2**20


def probe_request(
    subject: Subject, task: str, files: Mapping[str, bytes] | None = None, **settings: Any
) -> dict[str, Any]:
    """`task` names a function of the script. `files` travel beside it."""
    source = subject.folder("source")
    shutil.copyfile(contract_script.__file__, source / SCRIPT_NAME)
    patience = subject.policy.thresholds.probe_seconds / 2
    modules = [each.module for each in FRAMEWORKS]
    plan = json.dumps({"task": task, "patience": patience, "modules": modules}).encode()
    for name, content in {"plan.json": plan, **(files or {})}.items():
        (source / name).write_bytes(content)
    return request_for(subject, script=Path(SCRIPT_NAME), source_dir=source, **settings)


def run_probe_job(
    subject: Subject,
    name: str,
    task: str,
    files: Mapping[str, bytes] | None = None,
    *,
    options: JobOptions = OPTIONS,
    steer: Steer | None = None,
    **settings: Any,
) -> JobResult:
    request = probe_request(subject, task, files, **settings)
    return run_request(subject, name, request, options=options, steer=steer, brief=not options.start_delays)


@shared
def plain_probe(subject: Subject) -> JobResult:
    """The probe job that asks the least that a script could ask of an image."""
    return run_probe_job(subject, "probe", "plain", metrics=PROBE_METRICS)


def facts_of(result: JobResult, host: str = "algo-1") -> dict[str, Any] | None:
    """Return what the script saved on that host, or None if that is not in the artifact."""
    if result.model_path is None:
        return None
    name = contract_script.FACTS_FILE.format(host)
    with tarfile.open(result.model_path) as archive:
        for member in archive:
            if member.name == name and member.isfile() and 0 < member.size <= _MAX_FACTS_BYTES:
                stream = archive.extractfile(member)
                facts = stream and json.load(stream)
                return facts if isinstance(facts, dict) else None
    return None


def script_ran(result: JobResult) -> bool:
    return contract_script.RAN in result.log_tail or facts_of(result) is not None


def seen_by(result: JobResult, what: str, host: str = "algo-1") -> dict[str, Any]:
    """Return what the probe saw, given that its job has to complete."""
    facts = facts_of(require_completed(result, what), host)
    if facts is None:
        raise Failed(f"{what} completed, but what the script saves on {host} is not in the artifact.")
    return facts
