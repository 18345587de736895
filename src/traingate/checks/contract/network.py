"""A job must do without the internet, and wait for its peers."""

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, NotApplicable, NotRun, Warned
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import how_it_ended, network_error
from traingate.checks.evidence.kind import takes_probes
from traingate.checks.evidence.late_peer import late_peer_job, late_start_seconds
from traingate.checks.evidence.main_job import has_own_job, main_job
from traingate.checks.evidence.probe_jobs import plain_probe, seen_by


@check(
    "contract.isolation",
    "the image trains under network isolation",
    remedy="Put what the job downloads into the image or into a channel. If it may use the network, set "
    "job.network = true in the policy.",
)
def test_isolation(subject: Subject) -> None:
    """The gate's jobs have no route to the internet, so this runs no job of its own. It looks for a network error in
    the log of a job that did not complete. It fails if that is the simplest probe job, as no script could then run,
    and warns if it is the image's or the policy's own job. It is skipped if the policy sets `job.network`."""
    if subject.policy.job.network:
        raise NotApplicable("The policy allows a network.")
    jobs = [(plain_probe(subject), Failed)] if takes_probes(subject) else []
    for result, finding in [*jobs, *([(main_job(subject).result, Warned)] if has_own_job(subject) else [])]:
        if words := network_error(result):
            raise finding(f'Cut off from the network, the job says "{words}". It {how_it_ended(result)}')
        if not result.succeeded:
            raise NotRun(
                "The job did not complete (training.job), and not for want of a network as far as it says.",
                stopped_by="training.job",
            )


@check(
    "contract.late-peers",
    "a job survives a host that starts late",
    remedy="Retry the look-up of each peer's name until it resolves, and take this host's name from "
    "resourceconfig.json, not from gethostname().",
    needs=[late_peer_job],
)
def test_late_peers(subject: Subject) -> None:
    """In script mode, runs a probe job on two hosts, and starts the second a few seconds after the first one's
    script has begun. The check fails unless the first host reaches the second and the job completes. It cannot be
    made when the jobs run on the service."""
    result = late_peer_job(subject)
    for host in ("algo-1", "algo-2"):
        seen_by(result, f"A job whose second host starts {late_start_seconds(subject)} s late", host)
