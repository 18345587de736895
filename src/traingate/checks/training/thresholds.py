"""The main job's metrics must end as numbers, and within the policy's limits."""

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Inconclusive, NotApplicable, NotRun, finding, raise_findings
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.limits import DIVERGED, breaches
from traingate.checks.evidence.main_job import completed_main_job, has_own_job, main_job
from traingate.checks.evidence.main_log import LOSS, main_notes


@check(
    "training.thresholds",
    "the job's metrics end as numbers, within the policy's limits",
    remedy="Find what changed in the image, script or data. Move the limit only if the new value is right.",
    needs=[main_job],
)
def test_thresholds(subject: Subject) -> str:
    """Fails if the last value that a host of the main job printed for a metric is below the policy's `min` or above
    its `max`. It also fails if one of the policy's metrics, or a `loss` in the log, ends as NaN or infinity. If the
    policy has neither a job nor metrics, such a loss leaves the verdict undecided, as the image may only need its
    own data. The key is the metric's name, or `loss`. The check is skipped if the policy sets no limit and nothing
    else is wrong."""
    policy = subject.policy
    limited = [name for name, rules in policy.metrics.items() if (rules.min, rules.max) != (None, None)]
    nothing_to_judge = NotApplicable("The policy sets no limit on a metric.")
    if not limited and not (has_own_job(subject) and main_job(subject).result.succeeded):
        raise nothing_to_judge
    completed_main_job(subject)
    last = main_notes(subject).last_values
    findings = breaches(policy, last)
    diverged = next((value for value in last.of[LOSS].values() if value.diverged), None)
    if diverged and not any("loss" in found.key.lower() for found in findings):
        problem = f"The last loss in the job's log is {diverged.printed!r}."
        if not (findings or policy.job.is_described or policy.metrics):
            raise Inconclusive(
                problem, "If it only needs its own data, describe its job: `traingate init IMAGE`."
            )
        findings.append(finding("loss", problem, DIVERGED, harm=True))
    unseen = [name for name in limited if name in last.abandoned or not last.of[name]]
    if findings:
        # A waiver of one metric must not stand in for another that was never seen.
        raise_findings([*findings, *(finding(name, f"{name} was not read.", harm=True) for name in unseen)])
    if unseen:
        raise NotRun(
            f"No value of {', '.join(unseen)} could be read from the log (contract.metrics).",
            stopped_by="contract.metrics",
        )
    if not limited:
        raise nothing_to_judge
    return ", ".join(f"{name} = {value.value:g}" for name in limited for value in last.of[name].values())
