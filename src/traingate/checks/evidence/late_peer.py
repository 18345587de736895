"""A probe job on two hosts, one of which starts late."""

from dataclasses import replace

from traingate.checks.core.outcomes import CouldNotCheck
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import OPTIONS
from traingate.checks.evidence.kind import require_scripts_run
from traingate.checks.evidence.probe_jobs import plain_probe, run_probe_job
from traingate.jobs.result import JobResult

LATE_SECONDS = 4


def late_start_seconds(subject: Subject) -> float:
    """Longer than the launcher takes to start, or the late host would be there when the first one looks."""
    return round(plain_probe(subject).seconds + LATE_SECONDS)


@shared
def late_peer_job(subject: Subject) -> JobResult:
    require_scripts_run(subject)
    if subject.dispatcher.service:
        raise CouldNotCheck("The service neither starts a host late on request, nor says which wrote a file.")
    delays = {"algo-2": late_start_seconds(subject)}
    return run_probe_job(
        subject, "late-peer", "peers", hosts=2, options=replace(OPTIONS, start_delays=delays)
    )
