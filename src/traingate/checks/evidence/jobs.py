"""Build and run a job in the subject's image, and say why one did not complete."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from traingate.causes.diagnosis import LAST_ERROR, LIKELY_CAUSE
from traingate.causes.logged_errors import last_error, last_words
from traingate.causes.symptoms import NETWORK_ERROR
from traingate.checks.core.dispatcher import RunningJob
from traingate.checks.core.outcomes import Failed, Inconclusive
from traingate.checks.core.subject import Subject
from traingate.jobs.result import JobResult
from traingate.policy.job_request import request_under
from traingate.runner.options import JobOptions, LogHandler

Steer = Callable[[RunningJob], object]
# The service's 120 s would only make the gate wait for programs that ignore SIGTERM.
GRACE_SECONDS = 20
OPTIONS = JobOptions(grace_seconds=GRACE_SECONDS, peer_wait_seconds=5)


def request_for(subject: Subject, **settings: Any) -> dict[str, Any]:
    """`settings` are those of `build_request`."""
    return request_under(subject.policy, subject.image.id, output=subject.folder("output"), **settings)


def declared_metrics(subject: Subject) -> dict[str, str]:
    return {name: metric.regex for name, metric in subject.policy.metrics.items()}


def watched(notes: LogHandler) -> JobOptions:
    """The options of the main job, which gives all the evidence that it trains."""
    return replace(OPTIONS, on_log=notes, watch_channels=True)


def run_request(
    subject: Subject,
    name: str,
    request: dict[str, Any],
    *,
    options: JobOptions = OPTIONS,
    steer: Steer | None = None,
    brief: bool = False,
) -> JobResult:
    name = f"baseline-{name}" if subject.is_baseline else name
    return subject.dispatcher.run(
        name, request, options, steer=steer, baseline=subject.is_baseline, brief=brief
    )


def data_channels(result: JobResult) -> dict[str, bool | None]:
    """Whether the job read each channel; None where that is not known."""
    names = [channel["ChannelName"] for channel in result.request.get("InputDataConfig", [])]
    return {name: result.channels_read.get(name) for name in names if name != "code"}


def read_no_channel(result: JobResult) -> bool:
    return set(data_channels(result).values()) == {False}


def network_error(result: JobResult) -> str | None:
    """The words in which a job that did not complete says that it tried to reach the network."""
    failed = not result.succeeded and not was_killed(result)
    found = failed and NETWORK_ERROR.search(f"{result.failure_reason}\n{result.log_tail}")
    return found.group() if found else None


def how_it_ended(result: JobResult) -> str:
    """Such as "failed with exit code 1: ValueError: no data", and then the likely cause."""
    return _ending(result) + (f"\n{LIKELY_CAUSE}{result.diagnosis.problem}" if result.diagnosis else "")


def was_killed(result: JobResult) -> bool:
    """By a signal that anyone may have sent, which shows nothing of the image."""
    return result.diagnosis is not None and result.diagnosis.cause == "killed"


def _ending(result: JobResult) -> str:
    if result.timed_out:
        limit = result.request["StoppingCondition"]["MaxRuntimeInSeconds"]
        return f"was still running at its time limit of {limit} s"
    host = result.culprit
    if host is None:
        return f"ended as {result.secondary_status}: {result.failure_reason or 'no reason was given'}"
    where = f" on {host.name}" if len(result.hosts) > 1 else ""
    last_line = host.log_tail.strip().rpartition("\n")[2][-500:]
    reason = host.start_error or (host.failure_text or "").strip() or last_line or "it printed nothing"
    error, (said, report) = last_error(host.log_tail), last_words(host.log_tail, host.exit_code)
    words = error.words if error else " ".join(said.rpartition("\n")[2].split())[:500] if report else ""
    if words not in " ".join(reason.split()):  # AWS's toolkit often leaves it out.
        reason += f"\n{LAST_ERROR}{words}"
    return f"failed{where} with {host.ending}: {reason}"


def require_not_killed(result: JobResult, what: str) -> JobResult:
    if result.diagnosis and was_killed(result):
        raise Inconclusive(f"{what} {how_it_ended(result)}", result.diagnosis.remedy)
    return result


def require_completed(
    result: JobResult, what: str, remedy: str = "", limit: str = "thresholds.probe_seconds"
) -> JobResult:
    """`limit` is the policy's key for this job's time limit."""
    if require_not_killed(result, what).succeeded:
        return result
    if result.timed_out:
        remedy = f"Find what it waits for in the log. On a slow machine, raise {limit}."
    raise Failed(
        f"{what} {how_it_ended(result)}", remedy or (result.diagnosis.remedy if result.diagnosis else "")
    )
