"""The service merges the hosts' folders into one archive."""

from contextlib import suppress

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import (
    CheckEnded,
    CouldNotCheck,
    NotApplicable,
    NotRun,
    finding,
    raise_findings,
)
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.kind import takes_probes
from traingate.checks.evidence.late_peer import late_peer_job
from traingate.checks.evidence.main_job import completed_main_job, has_own_job
from traingate.checks.evidence.mnist_jobs import two_host_modes
from traingate.checks.training.distributions import require_cooperation


@check(
    "training.clashes",
    "hosts do not write different files to one path",
    remedy="Let only the first host save, or put the host's name in the path. The service merges the hosts' "
    "folders, and does not say whose file it keeps.",
    needs=[late_peer_job],
)
def test_clashes(subject: Subject) -> str:
    """The service merges what all hosts saved into one archive, so this looks in the gate's jobs with several hosts
    for a path to which two hosts wrote different content. Such a clash fails if it is in the model (key
    `model:PATH`), and warns if it is in the output data (`output:PATH`). The check is skipped if no job has several
    hosts, and cannot be made when the jobs run on the service."""
    results = [completed_main_job(subject)] if has_own_job(subject) and subject.policy.job.hosts > 1 else []
    if takes_probes(subject):
        results.append(late_peer_job(subject))
        for mode in (
            mode for mode in two_host_modes(subject) if subject.policy.severity_of(mode.check_id) != "off"
        ):
            with suppress(CheckEnded):  # Its own check reports that.
                results.append(require_cooperation(subject, mode))
    if not results:
        raise NotApplicable("The job has one host.")
    if any("clashes" in result.unknown for result in results):
        raise CouldNotCheck("The service does not say which host wrote a file.")
    raise_findings(
        finding(
            f"{clash.archive}:{clash.path}",
            f"{', '.join(clash.hosts)} wrote different content to {clash.path} of {clash.archive}.tar.gz.",
            harm=clash.archive == "model",
        )
        for result in results
        for clash in result.clashes
    )
    if not any(result.succeeded for result in results):
        raise NotRun(
            "No job with several hosts completed (contract.late-peers).", stopped_by="contract.late-peers"
        )
    return f"jobs with several hosts: {len(results)}"
