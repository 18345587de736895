"""The main job must complete, and reach what the policy asks of it."""

import posixpath
import re

from traingate.causes.table import CAUSES
from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, Inconclusive, Warned
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import how_it_ended, require_not_killed
from traingate.checks.evidence.kind import kind_of, takes_probes
from traingate.checks.evidence.main_job import Origin, main_job, trained_main_job
from traingate.checks.evidence.probe_jobs import facts_of, plain_probe
from traingate.checks.evidence.profile import missing_gpu, profile
from traingate.checks.evidence.start import baked_code, start_path
from traingate.container_paths import CODE_FOLDER
from traingate.images.start.trace import Step
from traingate.jobs.result import JobResult

_DESCRIBE_IT = (
    "It was given MNIST as the channel `training`, and may just need its own channels, data or hyperparameters. "
    "`traingate init IMAGE` writes a policy in which to describe its job."
)
_WAS_NOT_DESCRIBED = (
    "No policy describes its job, so it was given MNIST as the channel `training`. `traingate init IMAGE` writes "
    "a policy in which to name its own inputs and hyperparameters."
)
_TRAINING_PROGRAM = re.compile(r"(?i)(.*train.*|(.*[_-])?(fit|fine[_-]?tune)([_-].*)?|main|run)\.(py|sh|r)")


@check(
    "training.job",
    "a training job completes",
    remedy="Read the job's log. `traingate run` repeats a job with its output on the terminal.",
    needs=[main_job],
    essential=True,
)
def test_job(subject: Subject) -> str:
    """Runs the policy's job. If the policy describes none, a script-mode image gets a probe job, and then MNIST if
    it has a framework; any other image gets the default job. The check fails if the job does not complete, and names
    the [likely cause](causes.md) where it knows one. The verdict is undecided instead in three cases: the default
    job exited with an error or ran out of time, and may only need its own data; a GPU image's own job got no GPU; or
    a SIGKILL, SIGTERM, SIGINT or SIGHUP that traingate did not send ended the job, with no other error in its log.
    If only a probe job ran, nothing was trained, so this could not be checked. It warns if the job ran traingate's
    script while the image's CMD names a training program, unless the policy sets `image.kind`."""
    if takes_probes(subject):
        _require_probe_ran(subject)
    origin, result, _ = main_job(subject)
    if result.succeeded:
        seconds = trained_main_job(subject).seconds
        if origin is not Origin.OWN and not subject.policy.image.kind:
            _warn_of_a_program_in_cmd(subject)
        return f"completed in {seconds:.1f} s"
    rules = subject.policy.job
    own = "The policy's job" if rules.is_described else "The default job"
    what = main_job(subject).title if origin is Origin.MNIST else own
    problem = f"{what} {how_it_ended(require_not_killed(result, what))}"
    if result.command and origin is Origin.OWN and not result.diagnosis:
        problem += f"\nIt was started as {list(result.command)}."
    host = result.culprit
    known = result.diagnosis.remedy if result.diagnosis else ""
    if host and not result.timed_out and (host.start_error or host.signal_name):
        raise Failed(problem, known)
    broken = profile(subject).broken_python
    if broken and any(_runs_python(step) for step in start_path(subject)):
        raise Failed(f"{problem}\n{broken.problem}", broken.remedy)
    if origin is Origin.MNIST or (result.diagnosis and result.diagnosis.cause == "refuses-train"):
        raise Failed(problem, known)
    if profile(subject).gpu_evidence and missing_gpu(subject):
        no_gpu = "This is a GPU image and it got no GPU. Check it on a machine that has one."
        raise Inconclusive(problem, f"{known} {no_gpu}".strip())
    raise (Failed if rules.is_described else Inconclusive)(problem, _remedy(subject, result))


def _warn_of_a_program_in_cmd(subject: Subject) -> None:
    for word in " ".join(subject.image.config.get("Cmd") or []).split():
        if _TRAINING_PROGRAM.fullmatch(posixpath.basename(word)):
            raise Warned(
                f"The image's CMD names {word}, which did not run: the service puts `train` in the place of CMD, "
                "and this `train` runs only a script that it is sent.",
                f"Put the program in {CODE_FOLDER}, and name it with ENV SAGEMAKER_PROGRAM. If jobs bring their "
                'own scripts, set image.kind = "script-mode" in the policy.',
            )


def _runs_python(step: Step) -> bool:
    return (
        "python" in f"{step.command} {step.shell_script}" or b"python" in step.head.partition(b"\n")[0][:256]
    )


def _require_probe_ran(subject: Subject) -> None:
    result = require_not_killed(plain_probe(subject), "A job whose script only saves a file")
    if result.succeeded and facts_of(result) is not None:
        return
    ending = (
        "completed, but what the script saves is not in the artifact."
        if result.succeeded
        else how_it_ended(result)
    )
    remedy = result.diagnosis.remedy if result.diagnosis else ""
    if not remedy and (baked := baked_code(subject)):
        remedy = (
            f"{CODE_FOLDER} is not empty in the image (it holds {baked[0]}), and the toolkit then does not "
            "fetch the submitted script. Move those files elsewhere."
        )
    raise Failed(f"A job whose script only saves a file {ending}", remedy)


def _remedy(subject: Subject, result: JobResult) -> str:
    rules = subject.policy.job
    if result.timed_out:
        return "If it is only slow, raise job.max_seconds in a policy. `traingate init IMAGE` writes one."
    if found := result.diagnosis:
        is_for_the_policy = not rules.is_described and any(
            each.of_the_request for each in CAUSES if each.name == found.cause
        )
        return _WAS_NOT_DESCRIBED if is_for_the_policy else found.remedy
    if kind_of(subject) == "script-mode" and not rules.script:
        return "This image runs the script that it is sent. Name one in job.script."
    return "" if rules.is_described else _DESCRIBE_IT
