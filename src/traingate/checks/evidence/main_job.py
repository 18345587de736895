"""The job that stands for the image: the policy's, or else the default for its kind."""

from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from traingate.checks.core.outcomes import CouldNotCheck, Inconclusive, NotRun
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import OPTIONS, run_request, watched
from traingate.checks.evidence.kind import kind_of
from traingate.checks.evidence.main_log import GUESSED_METRICS, main_notes
from traingate.checks.evidence.mnist_jobs import one_host
from traingate.checks.evidence.probe_jobs import facts_of, plain_probe
from traingate.checks.evidence.profile import missing_gpu, profile, require_python_starts
from traingate.checks.evidence.trainable import main_framework
from traingate.errors import UsageError
from traingate.frameworks.records import Framework
from traingate.jobs.result import JobResult
from traingate.policy.job_request import policy_request
from traingate.runner.options import JobOptions


class Origin(StrEnum):
    """Whose code a job runs."""

    OWN = "its own job"
    MNIST = "MNIST"
    PROBE = "a probe job"


class MainJob(NamedTuple):
    origin: Origin
    result: JobResult
    framework: Framework | None = None
    """The one that learnt MNIST."""

    @property
    def title(self) -> str:
        return f"{self.origin} in {self.framework.title}" if self.framework else self.origin


def has_own_job(subject: Subject) -> bool:
    """For work that must know this without running the main job."""
    return kind_of(subject) != "script-mode" or subject.policy.job.is_described


@shared
def main_job(subject: Subject) -> MainJob:
    if has_own_job(subject):
        checkpoints = checkpoint_folder(subject) if subject.policy.job.is_interruptible else None
        options = watched(main_notes(subject))
        return MainJob(Origin.OWN, run_main_job(subject, "main", options=options, checkpoints=checkpoints))
    require_python_starts(subject, Inconclusive)
    if not profile(subject).python:
        raise Inconclusive(
            "The policy calls this a script-mode image and names no script, and the probes need Python.",
            "Set job.script in the policy.",
        )
    probe = plain_probe(subject)
    if (framework := main_framework(subject)) and probe.succeeded and facts_of(probe):
        return MainJob(Origin.MNIST, one_host(framework)(subject), framework)
    return MainJob(Origin.PROBE, probe)


def completed_main_job(subject: Subject) -> JobResult:
    result = main_job(subject).result
    if not result.succeeded:
        raise NotRun("The job did not complete (training.job).", stopped_by="training.job")
    return result


def trained_main_job(subject: Subject) -> JobResult:
    """The completed main job, unless it is a probe job, which trains no model."""
    result = completed_main_job(subject)
    if main_job(subject).origin is Origin.PROBE:
        raise CouldNotCheck(
            "Nothing was trained: only probe jobs ran.",
            "Name a training script in the policy, as job.script.",
        )
    return result


@shared
def checkpoint_folder(subject: Subject) -> Path:
    return subject.folder("checkpoints")


def run_main_job(
    subject: Subject,
    name: str,
    *,
    options: JobOptions = OPTIONS,
    checkpoints: Path | None = None,
) -> JobResult:
    """Run the image's own job afresh."""
    gpu = bool(profile(subject).gpu_evidence) and missing_gpu(subject) is None
    if checkpoints is None and subject.policy.job.is_interruptible:
        checkpoints = subject.folder("checkpoints")
    request = _request(subject, instance_type="local_gpu" if gpu else "local", checkpoints=checkpoints)
    return run_request(subject, name, request, options=options)


def check_request(subject: Subject) -> None:
    """Refuse, before anything runs, a job that the service would refuse."""
    from traingate.jobs.training.rules import validate_request

    if subject.policy.path is None:
        return
    try:
        validate_request(_request(subject))
    except UsageError as error:
        problem = f"{subject.policy.path.name} describes a job that cannot run: {error.problem}"
        raise UsageError(problem, error.remedy) from error


def _request(subject: Subject, **settings: Any) -> dict[str, Any]:
    guessed = {} if subject.policy.metrics else GUESSED_METRICS
    output = subject.folder("output")
    return policy_request(subject.policy, subject.image.id, output=output, metrics=guessed, **settings)
