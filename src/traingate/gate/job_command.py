"""The command that runs the gate's main job by itself."""

import os
import shlex

from traingate.bundled import MNIST_DIR
from traingate.checks.core.pool import if_begun
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.main_job import Origin, main_job
from traingate.checks.evidence.mnist_jobs import one_host


def job_command(subject: Subject, policy_path: str | None) -> str:
    """Empty for a probe job, whose script is gone when the gate ends."""
    words = ["traingate", "run", subject.image.reference, "--config", policy_path or os.devnull]
    if main := if_begun(main_job, subject):
        if main.origin is Origin.PROBE:
            return ""
        if main.framework:
            words += ["--script", str(MNIST_DIR / one_host(main.framework).script), "--hosts", "1"]
            words += ["--hyperparameter", "model_dir=/opt/ml/model"]
        if main.result.request["ResourceConfig"].get("InstanceType") == "local_gpu":
            words.append("--gpus")
    return shlex.join(words)
