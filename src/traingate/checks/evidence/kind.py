"""Work out whether an image runs the scripts that it is sent, or a program of its own."""

import re

from traingate.checks.core.outcomes import CouldNotCheck, NotApplicable, NotRun
from traingate.checks.core.pool import leaving_out_jobs, shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.probe_jobs import facts_of, plain_probe, script_ran
from traingate.checks.evidence.profile import profile, require_python_starts
from traingate.checks.evidence.start import baked_code, launcher_text, start_path
from traingate.policy.rules import ImageKind

_SPEAKS_OF_SCRIPTS = re.compile(rb"sagemaker_(program|training|containers)", re.IGNORECASE)
_TOOLKIT_RAN = re.compile(
    r"Reporting training FAILURE|sagemaker_(training|containers)/(cli/train|_?trainer)\.py"
)


@shared
def kind_of(subject: Subject) -> ImageKind:
    if kind := kind_at_sight(subject):
        return kind
    # An algorithm may well crash on the trial, whose log must not be shown as that of what a check found.
    with leaving_out_jobs():
        trial = plain_probe(subject)
    return "script-mode" if script_ran(trial) or _TOOLKIT_RAN.search(trial.log_tail) else "algorithm"


def kind_at_sight(subject: Subject) -> ImageKind | None:
    """Return None if only a trial can tell: an ENTRYPOINT may wrap the toolkit, or bypass it."""
    if declared := subject.policy.image.kind or (subject.policy.job.script and "script-mode"):
        return declared
    python = profile(subject).python
    if not python:
        return "algorithm"
    known = any(step.is_launcher for step in start_path(subject))
    if not (known or python.has_toolkit or _SPEAKS_OF_SCRIPTS.search(launcher_text(subject))):
        return "algorithm"
    has_program = any(name.endswith((".py", ".pyc", ".sh")) for name in baked_code(subject))
    if has_program or subject.image.environment.get("SAGEMAKER_PROGRAM"):
        return "baked-program"
    return "script-mode" if known else None


def takes_probes(subject: Subject) -> bool:
    return kind_of(subject) == "script-mode" and profile(subject).python is not None


def require_scripts_run(subject: Subject) -> None:
    """Probe jobs wait for the plainest one, so that a single fault is reported once and costs one job."""
    reasons = {
        "algorithm": "The image runs its own algorithm, not the scripts that it is sent.",
        "baked-program": "The image runs a program that is baked into it, not the scripts that it is sent.",
        "script-mode": "The probes need Python on the image's PATH.",
    }
    if not takes_probes(subject):
        if kind_of(subject) == "script-mode":
            require_python_starts(subject)
        raise (CouldNotCheck if kind_of(subject) == "script-mode" else NotApplicable)(
            reasons[kind_of(subject)]
        )
    result = plain_probe(subject)
    if not result.succeeded or facts_of(result) is None:
        raise NotRun(
            "Even the plainest script does not run in this image (training.job).", stopped_by="training.job"
        )
