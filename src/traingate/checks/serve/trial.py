"""Start one server on one artifact, send it the policy's request, and note what happens."""

import re
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from traingate.checks.core.dispatcher import LOG_CHARACTERS
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.profile import gpu_evidence, profile
from traingate.checks.serve.doubts import doubt_in_logs
from traingate.checks.serve.setting import (
    MAX_PAYLOAD_BYTES,
    artifact_to_serve,
    sample_request,
    serving_image,
    unasked_serve,
    why_foreign,
)
from traingate.daemon.containers import why_no_gpu
from traingate.images.identity import Image
from traingate.images.start.trace import trace_start
from traingate.runner.options import JobOptions
from traingate.verdict.progress import ServerAwaited

if TYPE_CHECKING:
    from traingate.causes.diagnosis import Diagnosis
    from traingate.jobs.hosting.server import Reply, Server

# For a start whose slowness could not be held against the image anyway.
BRIEF_START_SECONDS = 30
STOP_SECONDS = 10
_ANSWER_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Trial:
    start_seconds: float
    log: str = ""
    start_fault: "Diagnosis | None" = None
    reply: "Reply | None" = None
    silence: str = ""
    """Why the request got no reply."""
    diagnosis: "Diagnosis | None" = None
    """What the log and the reply say of a request that went wrong."""
    repeats: bool = False
    """The same request got the same reply again."""
    doubt: str = ""
    """What the log says against a reply that looks sound."""
    takes_post_ping: bool = True
    outlives_sigterm: bool = False


@shared
def main_trial(subject: Subject) -> Trial:
    """Raises StartFault if the image's files show that `serve` cannot start."""
    own, image = unasked_serve(subject), serving_image(subject)
    trace_start(image, "serve")
    model = artifact_to_serve(subject)
    is_brief = own and (not own.is_sure or why_foreign(subject))
    return try_serving(
        subject, "serve", image, model, seconds=BRIEF_START_SECONDS if is_brief else None, in_full=True
    )


def last_line(log: str) -> str:
    return log.strip().rpartition("\n")[2][-500:]


def _last_words(log: str) -> str:
    """gunicorn ends with its own report of a worker's error."""
    errors = (
        re.findall(r"(?m)^\w+(?:Error|Exception): .{0,400}", log) if "Worker failed to boot" in log else []
    )
    return errors[-1] if errors else last_line(log)


def wants_gpu(subject: Subject, image: Image) -> bool:
    return bool(profile(subject).gpu_evidence if image.id == subject.image.id else gpu_evidence(image, {}))


def try_serving(
    subject: Subject,
    name: str,
    image: Image,
    model: Path | None,
    *,
    seconds: float | None = None,
    in_full: bool = False,
) -> Trial:
    """`name` is that of its kept log. `in_full` also tries what only the main trial is judged on."""
    from traingate.causes.diagnosis import Diagnosis
    from traingate.jobs.hosting.health import START_SECONDS
    from traingate.jobs.hosting.model import model_request
    from traingate.jobs.hosting.server import Server, StartError
    from traingate.jobs.hosting.start_error import key_of

    rules, body = subject.policy.serve, sample_request(subject)
    has_gpu = wants_gpu(subject, image) and why_no_gpu(image.id) is None
    request = model_request(
        image.id, model=model, environment=rules.environment, isolated=not subject.policy.job.network
    )
    limit = seconds or rules.start_seconds or START_SECONDS

    def announce_wait(so_far: Diagnosis) -> None:
        # What follows a colon, and any other cause's problem, may be the image's own words.
        ours = so_far.cause in ("other-port", "bad-ping", "too-slow")
        from_log = (
            f"No ping has passed, and its log suggests {so_far.cause}, which `traingate serve` explains"
        )
        state = so_far.problem.partition(": ")[0] if ours else from_log
        subject.pool.announce(ServerAwaited(name, state.rstrip("."), limit))

    with (
        subject.dispatcher.slot(),
        Server(
            request,
            name="traingate",
            options=subject.dispatcher.recording(name, JobOptions(grace_seconds=STOP_SECONDS)),
            on_wait=announce_wait,
            instance_type="local_gpu" if has_gpu else "local",
            start_seconds=limit,
        ) as server,
    ):
        began = time.monotonic()
        try:
            server.wait_until_ready()
        except StartError as error:
            log = error.log_tail[-LOG_CHARACTERS:]
            said = _last_words(log) if key_of(error) == "exited" else ""
            problem = f"{error.problem} It says: {said}" if said else error.problem
            fault = Diagnosis(key_of(error), problem, error.remedy)
            return Trial(start_seconds=time.monotonic() - began, start_fault=fault, log=log)
        trial = Trial(start_seconds=time.monotonic() - began)
        if body is not None:
            at_start = server.settled_log()
            trial = _with_reply(trial, subject, server, body, twice=in_full)
            trial = replace(trial, doubt=doubt_in_logs(at_start, server.settled_log(after=at_start)))
        if in_full and not trial.silence:
            trial = replace(
                trial, takes_post_ping=_takes_post_ping(server), outlives_sigterm=_outlives_sigterm(server)
            )
        trial = replace(trial, log=server.log_tail[-LOG_CHARACTERS:])
        if trial.silence or (trial.reply and trial.reply.status >= 400):
            said = trial.reply.body[:LOG_CHARACTERS].decode(errors="replace") if trial.reply else ""
            refusal = trial.reply and server.diagnose_refusal(trial.reply.status, _headers(subject))
            return replace(trial, diagnosis=refusal or server.diagnose(said))
        return trial


def _headers(subject: Subject) -> dict[str, str]:
    given = {"Content-Type": subject.policy.serve.content_type, "Accept": subject.policy.serve.accept}
    return {name: value for name, value in given.items() if value}


def _with_reply(trial: Trial, subject: Subject, server: "Server", body: bytes, *, twice: bool) -> Trial:
    from traingate.jobs.hosting.server import NoAnswer

    headers = _headers(subject)

    def send() -> "Reply":
        return server.send(
            "POST", "/invocations", body, headers, seconds=_ANSWER_SECONDS, max_bytes=MAX_PAYLOAD_BYTES
        )

    try:
        first = send()
        last = send() if twice and first.status == 200 else first
    except NoAnswer as silence:
        return replace(trial, silence=str(silence))
    return replace(trial, reply=last, repeats=first.body == last.body)


def _takes_post_ping(server: "Server") -> bool:
    from traingate.jobs.hosting.health import PING_SECONDS
    from traingate.jobs.hosting.server import NoAnswer

    with suppress(NoAnswer):
        return server.send("POST", "/ping", seconds=PING_SECONDS).status == 200
    return False


def _outlives_sigterm(server: "Server") -> bool:
    host = server.stop()
    return bool(host and host.exit_code == 128 + signal.SIGKILL and not host.out_of_memory)
