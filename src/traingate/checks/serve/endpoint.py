"""The server must come up on the main job's artifact, and answer a real request from it."""

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import (
    CouldNotCheck,
    Failed,
    Inconclusive,
    NotApplicable,
    NotRun,
    Warned,
    finding,
    raise_findings,
)
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.serve_file import is_listed_by_package
from traingate.checks.serve.excuses import excuse
from traingate.checks.serve.replies import answer_of, fault_of_reply
from traingate.checks.serve.setting import (
    ASK_FOR_A_REQUEST,
    no_own_serve,
    sample_request,
    serving_image,
    unasked_serve,
    why_foreign,
)
from traingate.checks.serve.trial import Trial, main_trial, try_serving
from traingate.errors import UndecidedError
from traingate.files import digest_of
from traingate.images.start.trace import StartFault
from traingate.text import gist, shortened

_NO_LOG = "(`serve` printed nothing.)"


@shared
def started(subject: Subject) -> Trial:
    """The main trial, if its server came up. Otherwise the check ends as serve.starts does."""
    own, named = unasked_serve(subject), subject.policy.serve.image
    where = f"In {named}: " if named else ""
    try:
        trial = main_trial(subject)
    except StartFault as fault:
        if own and own.file and is_listed_by_package(subject.image, own.file):
            raise no_own_serve(f"{own.file.path} came with a package.") from fault
        if own and not own.file:  # Only a wrapper spoke of it.
            raise no_own_serve() from fault
        raise _failure("cannot-start", f"{where}{fault.problem}", fault.remedy) from fault
    except UndecidedError as error:
        if own:  # Nobody asked for this, so a machine that cannot host must not hold the image back.
            raise CouldNotCheck(error.problem, error.remedy) from error
        raise
    if trial.start_fault is None:
        return trial
    if ending := excuse(subject, own, trial):
        raise ending
    found = trial.start_fault
    raise _failure(found.cause, f"{where}{found.problem}", found.remedy, trial.log)


def _failure(cause: str, problem: str, remedy: str, log: str = "") -> Failed:
    failure = Failed(problem, remedy, logs=log or _NO_LOG)  # Or else the training job's log would be shown.
    failure.findings = (finding(cause, problem, remedy, harm=True),)
    return failure


def running_trial(subject: Subject) -> Trial:
    """For the checks that come after serve.starts."""
    try:
        return started(subject)
    except (Failed, Warned, Inconclusive) as ending:
        not_made = NotRun if subject.policy.serve.is_described else CouldNotCheck
        raise not_made("The server did not come up (serve.starts).", stopped_by="serve.starts") from ending


def answered_trial(subject: Subject) -> Trial:
    """For the checks that come after serve.answers."""
    trial = running_trial(subject)
    fault = fault_of_reply(subject, trial) if subject.policy.serve.request else None
    if fault and fault.severity == "error":
        raise CouldNotCheck(
            "The request was not answered as it should be (serve.answers).", stopped_by="serve.answers"
        )
    return trial


@check(
    "serve.starts",
    "`serve` comes up on the artifact, and passes its pings",
    remedy="Read the server's log. `traingate serve IMAGE --model PATH` starts it with its output on the terminal.",
    needs=[started],
)
def test_starts(subject: Subject) -> str:
    """Starts `serve` with the main job's artifact read-only in /opt/ml/model, and fails unless /ping passes. It is
    skipped unless the policy has `[serve]` or the image has a `serve` of its own. Without `[serve]`, a server that
    may only lack a variable, the network or a GPU gets a warning, and one that may only be unable to use the
    artifact of MNIST or of a probe job could not be checked. The key names the cause. It is `cannot-start`,
    `exited`, `loopback`, `other-port`, `bad-ping`, `too-slow`, `missing-module` (for a program too), `missing-file`,
    `too-deep` or `read-only-model`. Other [known causes](causes.md) are told, but do not change the key."""
    return f"ready in {started(subject).start_seconds:.1f} s"


@check(
    "serve.answers",
    "a real request is answered",
    remedy="Read the server's log. `traingate serve IMAGE --model PATH --send FILE` repeats the request.",
    needs=[started],
)
def test_answers(subject: Subject) -> str:
    """A server can pass its pings with no model loaded, so this sends it the policy's `serve.request`, and again if
    the status was 200. It fails if no answer comes within 60 s (key `no-answer`), if the status is 400 or more
    (`status`), or if the answer does not match `serve.expect` (`expect`). With no `serve.expect`, an empty answer
    fails (`empty`), and one that reads like an error, or holds NaN or no value, warns (`doubtful`). It also warns of
    any other status than 200 (`not-200`), and of a log that tells of a failed load or has a traceback for the
    request (`log`). Without a `serve.request`, this could not be checked."""
    trial = running_trial(subject)
    if (body := sample_request(subject)) is None:
        raise CouldNotCheck(
            "`serve` passes its pings, which does not show that it answers.", ASK_FOR_A_REQUEST
        )
    fault = fault_of_reply(subject, trial)
    if fault and fault.severity == "error" and (foreign := why_foreign(subject)):
        raise Inconclusive(f"{fault.problem}\n{foreign.problem}", foreign.remedy, logs=trial.log)
    raise_findings([fault] if fault else [], logs=trial.log)
    return f"{subject.policy.serve.request} ({digest_of(body)[:19]}) got {shortened(gist(answer_of(trial)), 100)}"


@shared
def without_artifact(subject: Subject) -> Trial:
    trial = answered_trial(subject)
    if not subject.policy.serve.request:
        raise NotApplicable("The policy names no serve.request.")
    return try_serving(
        subject, "serve-no-artifact", serving_image(subject), None, seconds=2 * trial.start_seconds + 5
    )


@check(
    "serve.uses-model",
    "the answer comes from the artifact",
    remedy="Have the server load its model from /opt/ml/model, and fail if there is none.",
    needs=[without_artifact],
)
def test_uses_model(subject: Subject) -> str:
    """Starts the server once more, with no artifact, and sends it the policy's `serve.request`. If it gives the same
    answer as before, that answer shows nothing about what was trained: the check warns, and the claim `serves` is
    not proven. For a server whose answers differ from call to call, any sound answer counts as the same. The check
    is skipped if the policy names no request."""
    bare, trial = without_artifact(subject), started(subject)
    if bare.start_fault:
        return "with no artifact, it does not come up"
    if answer_of(bare) == answer_of(trial) or not (trial.repeats or fault_of_reply(subject, bare)):
        raise Warned(f"With no artifact at all, the request gets the same answer: {gist(answer_of(bare))}")
    return "with no artifact, it does not give that answer"
