"""The baseline image, and its run of the same job."""

from typing import TYPE_CHECKING

from traingate.checks.core.outcomes import CouldNotCheck, NotApplicable, NotRun
from traingate.checks.core.pool import current_trace, shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.jobs import how_it_ended
from traingate.checks.evidence.main_job import Origin, completed_main_job, main_job
from traingate.jobs.result import JobResult
from traingate.verdict.records import Comparison

if TYPE_CHECKING:
    from traingate.artifacts import ModelArchive


def baseline_of(subject: Subject) -> Subject:
    if subject.baseline is None:
        raise NotApplicable("No --baseline was given.")
    return subject.baseline


@shared
def both_jobs(subject: Subject) -> tuple[JobResult, JobResult]:
    """The baseline's, then the candidate's."""
    baseline = baseline_of(subject)
    new, theirs, ours = completed_main_job(subject), main_job(baseline), main_job(subject)
    old = theirs.result
    if old.succeeded and theirs.title != ours.title:
        # A baseline that trains nothing has nothing to lose.
        raise (CouldNotCheck if (theirs.origin, ours.origin) == (Origin.PROBE, Origin.MNIST) else NotRun)(
            f"The two images share no job: the baseline runs {theirs.title}, and this one {ours.title}.",
            "Describe a job that both can run in the policy, or choose another baseline.",
        )
    if not old.succeeded:
        raise NotRun(
            f"In the baseline, the job {how_it_ended(old)}",
            "Choose a baseline that can run this job, or waive `baseline` for this release.",
        )
    return old, new


def both_artifacts(subject: Subject) -> tuple["ModelArchive", "ModelArchive"]:
    if both_jobs(subject)[0].model_path is None:
        raise NotRun("The baseline's job saved no model.", "Choose another baseline.")
    return artifact(baseline_of(subject)), artifact(subject)


def compare(check: str, what: str, old: str, new: str, *, worse: bool, major_change: bool = False) -> None:
    """Add a row to the report's table."""
    row = Comparison(
        check=check,
        what=what,
        baseline=old,
        candidate=new,
        worse=worse,
        major_change=major_change,
    )
    current_trace().comparisons[row] = None
