"""A job that is stopped, or loses its spot instance, must be able to save and to go on."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from traingate.checks.core.catalogue import check
from traingate.checks.core.dispatcher import RunningJob
from traingate.checks.core.outcomes import CouldNotCheck, Failed, Inconclusive, NotApplicable, Warned
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.constant_weights import holds_only_constants
from traingate.checks.evidence.jobs import OPTIONS, how_it_ended, require_completed, require_not_killed
from traingate.checks.evidence.kind import require_scripts_run, takes_probes
from traingate.checks.evidence.limits import DIVERGED, breaches
from traingate.checks.evidence.main_job import (
    checkpoint_folder,
    completed_main_job,
    has_own_job,
    run_main_job,
)
from traingate.checks.evidence.main_log import JobNotes, main_notes
from traingate.checks.evidence.probe_jobs import facts_of, run_probe_job, seen_by
from traingate.checks.evidence.saved_files import files_of, saved_files
from traingate.jobs.result import JobResult
from traingate.probes.inside.contract_script import WAITING
from traingate.verdict.records import described

_RESTORE_WEIGHTS = "Restore the weights and the optimizer's state from the checkpoint, not only the step."


@shared
def stopped_job(subject: Subject) -> tuple[JobResult, Path]:
    require_scripts_run(subject)

    def stop_when_ready(job: RunningJob) -> None:
        # On the service, the wait includes that for an instance.
        if job.wait_for_log(re.escape(WAITING), subject.policy.thresholds.probe_seconds + 3600):
            job.stop()

    checkpoints = subject.folder("checkpoints")
    result = run_probe_job(subject, "stopped", "stopped", steer=stop_when_ready, checkpoints=checkpoints)
    return require_not_killed(result, "A job with checkpoints"), checkpoints


@check(
    "contract.sigterm",
    "SIGTERM reaches the script, which has time to save",
    remedy="Run `traingate build --onto IMAGE`, which adds a launcher that passes SIGTERM on, as AWS's toolkits "
    "do not. Or start each program in the chain with `exec`, or pass the signal on and wait for the script.",
    needs=[stopped_job],
)
def test_sigterm(subject: Subject) -> None:
    """In script mode, stops a probe job whose script saves a file one second after it gets SIGTERM. If that file is
    missing, the signal did not reach the script or the launcher did not wait for it. That is a warning, and a
    failure if the policy sets `job.spot` or `job.checkpoints`. The check also fails if the job ends as Failed with
    nothing saved."""
    result, _ = stopped_job(subject)
    facts = facts_of(result)
    if facts and facts.get("sigterm"):
        return
    if result.status == "Failed":
        raise Failed(f"A job with checkpoints {how_it_ended(result)}", "Read the job's log.")
    if facts is not None and not any(host.killed_after_grace for host in result.hosts):
        raise Inconclusive(
            "The script's output did not come through while it ran, so the job could not be stopped in time.",
            "Have the launcher pass the script's output on line by line.",
        )
    endings = ", ".join(host.ending for host in result.hosts if "exit_code" not in result.unknown)
    lost = Failed if subject.policy.job.is_interruptible else Warned
    raise lost(
        f"SIGTERM is lost: the job was stopped{f' and ended with {endings}' if endings else ''}, and the "
        "script's handler saved nothing. A stop, a time limit or a spot interruption loses the unsaved work."
    )


@shared
def resumed_job(subject: Subject) -> JobResult:
    return run_probe_job(subject, "resumed", "resumed", checkpoints=stopped_job(subject)[1])


@shared
def restarted_main_job(subject: Subject) -> tuple[JobResult, JobNotes]:
    rules = subject.policy.job
    if not (rules.is_interruptible and has_own_job(subject)):
        raise NotApplicable("The policy declares neither `spot` nor `checkpoints` for the image's own job.")
    completed_main_job(subject)
    saved = checkpoint_folder(subject)
    if not any(path.is_file() for path in saved.rglob("*")):
        raise Failed(
            "The job left nothing in /opt/ml/checkpoints, so after an interruption it would start anew."
        )
    restored = shutil.copytree(saved, subject.folder("checkpoints"), symlinks=True, dirs_exist_ok=True)
    notes = JobNotes(subject)
    result = run_main_job(subject, "restarted", options=replace(OPTIONS, on_log=notes), checkpoints=restored)
    return result, notes


def _lost_its_weights(subject: Subject, restarted: JobResult) -> bool:
    from traingate.artifacts import ModelArchive

    if not (restarted.model_path and completed_main_job(subject).model_path):
        return False
    archive = ModelArchive(restarted.model_path)
    is_blank = holds_only_constants(archive, files_of(archive, subject.policy.model.files))
    return is_blank and not holds_only_constants(artifact(subject), saved_files(subject))


@check(
    "contract.spot",
    "a job that restarts with only its checkpoints resumes",
    remedy="Save under /opt/ml/checkpoints, look there at start-up, and do not empty it. Nothing else "
    "survives a spot interruption.",
    needs=[resumed_job, restarted_main_job],
)
def test_spot(subject: Subject) -> None:
    """In script mode, a probe job is stopped and started again, and must find the checkpoint that it saved. If the
    policy sets `job.spot` or `job.checkpoints`, the image's or the policy's own job must leave checkpoints too, and
    is run again with them. That second run fails the check unless it completes, keeps within the limits of the
    policy's metrics, saves weights that are not constant, and logs a match of `job.resume_pattern`. The first run
    must not log such a match. Without that pattern, nothing shows that the job resumed, so it could not be checked.
    If only the first run saves a model, that is a warning."""
    rules = subject.policy.job
    if takes_probes(subject):
        found = seen_by(resumed_job(subject), "The restarted job").get("checkpoint")
        if found != "41":
            raise Failed(
                f"After a restart the script could not read the checkpoint that it had saved: {found}"
            )
        if not (rules.is_interruptible and has_own_job(subject)):
            return
    result, notes = restarted_main_job(subject)
    require_completed(result, "Restarted with its own checkpoints, the job", limit="job.max_seconds")
    # With no step left to take, a sound job may print the mean of nothing, so NaN is no breach here.
    fell_short = [found for found in breaches(subject.policy, notes.last_values) if found.remedy != DIVERGED]
    if fell_short and not breaches(subject.policy, main_notes(subject).last_values):
        raise Failed(
            f"Restarted with its own checkpoints, the job no longer meets its limits: {described(fell_short)}",
            _RESTORE_WEIGHTS,
        )
    if _lost_its_weights(subject, result):
        raise Failed(
            "Restarted with its own checkpoints, the job saved only constant weights.", _RESTORE_WEIGHTS
        )
    said = notes.resumption
    if not rules.resume_pattern:
        raise CouldNotCheck(
            "The job saves checkpoints and completes on them, but nothing shows that it used them.",
            "Set job.resume_pattern to what the job logs when it resumes.",
        )
    if said is None:
        raise Failed(f"Restarted with its own checkpoints, the job never logged {rules.resume_pattern!r}.")
    if (fresh := main_notes(subject).resumption) is not None:
        # "From step 0", then "from step 40", may be a sound job with a pattern that is too wide.
        same = re.findall(r"\d+", fresh)[:1] == re.findall(r"\d+", said)[:1]
        raise (Failed if same else CouldNotCheck)(
            f"The fresh run, which had no checkpoints, matched {rules.resume_pattern!r} too: it logged "
            f"{fresh!r}, and the restarted one {said!r}.",
            "Have the job load its checkpoints, and set job.resume_pattern to what it logs only then.",
        )
    if completed_main_job(subject).model_path and not result.model_path:
        raise Warned(
            "Restarted with its last checkpoint, the job completed and saved no model, as it would after a late "
            "interruption.",
            "Save the model under /opt/ml/model even when no step is left to take.",
        )
