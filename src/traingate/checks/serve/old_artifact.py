"""What the last release trained must still be served."""

from pathlib import Path

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import (
    CouldNotCheck,
    Failed,
    NotApplicable,
    Warned,
    reported_elsewhere,
)
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.last_release import baseline_of, both_jobs, compare
from traingate.checks.evidence.own_serve import own_serve
from traingate.checks.serve.doubts import same_prediction
from traingate.checks.serve.endpoint import answered_trial, started
from traingate.checks.serve.replies import answer_of, fault_of_reply
from traingate.checks.serve.setting import serving_image
from traingate.checks.serve.trial import Trial, try_serving
from traingate.text import gist, shortened

_CHECK = "serve.baseline"
_ROW = "the baseline's artifact"


def _old_artifact(subject: Subject) -> Path:
    if path := both_jobs(subject)[0].model_path:
        return path
    raise CouldNotCheck("The baseline's job saved no model.", "Choose another baseline.")


@shared
def old_artifact_here(subject: Subject) -> Trial:
    baseline = baseline_of(subject)
    serves = subject.policy.serve.is_described or own_serve(subject)
    if not serves and (old := own_serve(baseline)) and old.is_sure:
        remedy = "If endpoints use this image, put `serve` back."
        raise Warned("The baseline has a `serve` of its own, and this image no longer does.", remedy)
    with reported_elsewhere():
        answered_trial(subject)
        return try_serving(subject, "serve-old-artifact", serving_image(subject), _old_artifact(subject))


def _fault(subject: Subject, trial: Trial) -> str:
    if trial.start_fault:
        return trial.start_fault.problem
    fault = fault_of_reply(subject, trial) if subject.policy.serve.request else None
    return fault.problem if fault and fault.severity == "error" else ""


def _same_answer(subject: Subject, trial: Trial) -> str:
    note = f"the request gets {shortened(gist(answer_of(trial)), 100)}"
    if serving_image(subject).id != subject.image.id or not started(subject).repeats:
        return note
    before = try_serving(subject, "baseline-serve", baseline_of(subject).image, _old_artifact(subject))
    if _fault(subject, before) or same_prediction(answer_of(before), answer_of(trial)):
        return note
    old, new = (shortened(gist(answer_of(each)), 200) for each in (before, trial))
    compare(_CHECK, _ROW, old, new, worse=True)
    raise Warned(
        f"From the baseline's artifact, the baseline answers {old} and this image answers {new}",
        "Unless only the answer's form has changed, have the server read the old artifacts as the baseline did.",
        logs=trial.log,
    )


@check(
    _CHECK,
    "the last release's artifact is served too",
    remedy="Have the server take the old artifacts too, or train them again before an endpoint gets this image.",
    needs=[old_artifact_here],
)
def test_baseline(subject: Subject) -> str:
    """Serves the artifact of the baseline's job, and sends the policy's request if there is one. If that does not
    work, the baseline's own `serve` is tried on the same artifact. The check fails if the baseline can serve it, and
    is skipped if it cannot either. If the policy names another image in `serve.image`, a failure is only a warning,
    as the image under test has no part in it. The check also warns if the two images give different answers from
    that artifact, or if the baseline had a `serve` and this image has none."""
    trial, baseline = old_artifact_here(subject), baseline_of(subject)
    if not (fault := _fault(subject, trial)):
        return _same_answer(subject, trial) if trial.reply else "the server passes its pings on it"
    if (image := serving_image(subject)).id != subject.image.id:
        remedy = "Keep a serving image for the old artifacts, in case a release is rolled back."
        raise Warned(
            f"{image.reference} cannot serve the baseline's artifact. {fault}", remedy, logs=trial.log
        )
    if _fault(subject, try_serving(subject, "baseline-serve", baseline.image, _old_artifact(subject))):
        compare(_CHECK, _ROW, "not served", "not served", worse=False)
        raise NotApplicable("The baseline cannot serve its own artifact either.")
    compare(_CHECK, _ROW, "served", "not served", worse=True)
    raise Failed(f"The baseline serves its artifact, and this image does not. {fault}", logs=trial.log)
