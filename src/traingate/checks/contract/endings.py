"""A job must end as what it was: the service goes by the exit code alone."""

from collections.abc import Iterator
from contextlib import suppress

from traingate.causes.logged_errors import last_error
from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import CheckEnded, CouldNotCheck, Failed, Warned, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.hidden_errors import swallowed_by
from traingate.checks.evidence.jobs import how_it_ended, require_not_killed
from traingate.checks.evidence.kind import require_scripts_run, takes_probes
from traingate.checks.evidence.main_job import Origin, main_job
from traingate.checks.evidence.probe_jobs import plain_probe, run_probe_job
from traingate.checks.evidence.start import start_path
from traingate.images.start.exit_status import line_that_drops_status
from traingate.jobs.result import JobResult
from traingate.probes.inside.contract_script import FAILURE
from traingate.verdict.records import Finding

_KEEP_THE_STATUS = (
    "Start it with `exec`, or begin the script with `set -e` (with a pipe, `set -eo pipefail`)."
)


@shared
def failing_job(subject: Subject) -> JobResult:
    require_scripts_run(subject)
    return require_not_killed(run_probe_job(subject, "failing-script", "failure"), "A failing script's job")


@check(
    "contract.failure",
    "a failing script fails the job, with a useful reason",
    remedy="Exit with a status other than 0 when the script does, and write the error's last lines first in "
    "/opt/ml/output/failure: only its first 1024 characters are shown.",
    needs=[failing_job],
)
def test_failure(subject: Subject) -> None:
    """In script mode, runs a probe job whose script prints many lines of noise and then raises an error. The check
    fails if that job does not fail. It warns if the job's failure reason leaves out the script's error."""
    result = failing_job(subject)
    if result.succeeded:
        raise Failed(
            "The script raised an error, yet `train` exited 0, so the service would report Completed."
        )
    if result.status != "Failed":
        raise Failed(f"The script raised an error, yet the job {how_it_ended(result)}.")
    if FAILURE not in (result.failure_reason or ""):
        raise Warned(
            f"The job fails, but its reason leaves out the script's error. It reads: {result.failure_reason}"
        )


@check(
    "contract.exit-status",
    "exit 0 hides no failure",
    remedy="Exit with a status other than 0 after writing /opt/ml/output/failure. The service ignores the "
    "file on exit 0, and reports Completed.",
    needs=[main_job, failing_job],
)
def test_exit_status(subject: Subject) -> None:
    """The service reports Completed whenever `train` exits 0, so this looks for failures that such an exit hides. It
    reads every host of the main job and, in script mode, of one sound and one failing probe job. It fails if a host
    wrote a failure file and still exited 0 (key `failure-file`), and only warns if that file is empty
    (`empty-failure-file`). It warns if the image's or the policy's own job completed with a traceback or a crash in
    its log (`logged-error`), and fails if that error ended the trainer and the start script dropped the trainer's
    exit status (`swallowed-error`). It also warns if AWS's toolkit exited 0 without writing its success file
    (`no-success-file`) and, outside script mode, if the start script would drop the status of a trainer that failed
    (`dropped-status`)."""
    origin, main, _ = main_job(subject)
    results = [main]
    if takes_probes(subject):
        results.append(plain_probe(subject))
        with suppress(CheckEnded):
            results.append(failing_job(subject))
    findings = list(_logged_errors(subject, main)) if origin is Origin.OWN and main.succeeded else []
    # In script mode, contract.failure lets a script fail in earnest.
    line = line_that_drops_status(start_path(subject), subject.image.environment)
    if line and not findings and not takes_probes(subject):
        problem = f"If `{line}` fails, `train` still exits 0, and the service reports Completed."
        findings.append(finding("dropped-status", problem, _KEEP_THE_STATUS, harm=False))
    results = [result for result in results if "failure_text" not in result.unknown]
    for host in (host for result in results for host in result.hosts if host.hid_failure):
        if text := (host.failure_text or "").strip():
            problem = f"`train` exited 0 on {host.name}, yet wrote a failure file: {text}"
            findings.append(finding("failure-file", problem, harm=True))
        else:
            problem = f"`train` exited 0 on {host.name}, and left an empty failure file."
            findings.append(finding("empty-failure-file", problem, "Write it only on failure.", harm=False))
    silent = any(host.skipped_success_file for result in results if result.succeeded for host in result.hosts)
    if silent and any(step.is_toolkit for step in start_path(subject)):
        problem = "The toolkit exited 0 without its success file, as it does when it cannot report a failure."
        findings.append(finding("no-success-file", problem, "Read the job's log for an error.", harm=False))
    raise_findings(findings)
    if not results:
        raise CouldNotCheck("The service does not show the failure file of a job that exits 0.")


def _logged_errors(subject: Subject, result: JobResult) -> Iterator[Finding]:
    for host in result.hosts:
        if not (error := last_error(host.log_tail)):
            continue
        if line := swallowed_by(subject, error):
            problem = f"The trainer died on {host.name}, and `{line}` drops its exit status: {error.words}"
            yield finding("swallowed-error", problem, _KEEP_THE_STATUS, harm=True)
        else:
            problem = f"`train` exited 0 on {host.name}, but its log shows an error: {error.words}"
            remedy = "If the job did not get over that, have it exit with a status other than 0."
            yield finding("logged-error", problem, remedy, harm=False)
