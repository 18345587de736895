"""Which image serves what, and which request it is sent."""

from pathlib import Path

from traingate.checks.core.outcomes import CouldNotCheck, NotApplicable, NotRun, reported_elsewhere
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.main_job import Origin, completed_main_job, main_job
from traingate.checks.evidence.own_serve import OwnServe, own_serve, serve_file
from traingate.errors import TraingateError, UsageError
from traingate.files import read_limited
from traingate.images.identity import Image, resolve_image

ASK_FOR_A_REQUEST = "Name a sample request in the policy, as serve.request with its serve.content_type."
MAX_PAYLOAD_BYTES = 6 * 2**20


@shared
def serving_image(subject: Subject) -> Image:
    named = subject.policy.serve.image
    try:
        return resolve_image(named) if named else subject.image
    except TraingateError as error:
        raise type(error)(
            f"The policy's serve.image cannot be used. {error.problem}", error.remedy
        ) from error


@shared
def sample_request(subject: Subject) -> bytes | None:
    if (written := subject.policy.serve.request) is None:
        return None
    remedy = "Name a request that an endpoint would take, in serve.request."
    return read_limited(subject.policy.locate(written), MAX_PAYLOAD_BYTES, f"the request {written}", remedy)


def check_serving(subject: Subject) -> None:
    """Refuse, before anything runs, an endpoint or a request that the service would refuse."""
    policy = subject.policy
    if not policy.serve.is_described:
        return
    from traingate.jobs.hosting.model import model_request, validate_model

    sample_request(subject)
    request = model_request(serving_image(subject).id, environment=policy.serve.environment)
    try:
        validate_model(request)
    except UsageError as error:
        problem = f"The policy's [serve] describes an endpoint that cannot run: {error.problem}"
        raise UsageError(problem, error.remedy) from error


def unasked_serve(subject: Subject) -> OwnServe | None:
    """The `serve` that is tried although the policy does not ask for it. With neither, the check ends."""
    if subject.policy.serve.is_described:
        return None
    if own := own_serve(subject):
        return own
    file = serve_file(subject)
    raise no_own_serve(f"{file.path} came with a package." if file and file.is_from_package else "")


def no_own_serve(why: str = "") -> NotApplicable:
    return NotApplicable(
        f"The image shows no `serve` of its own. {why}".strip(),
        "Under [serve] in the policy, name a sample request, and the image that serves if it is another.",
    )


def artifact_to_serve(subject: Subject) -> Path:
    if not subject.policy.serve.is_described:
        with reported_elsewhere():
            return _saved(subject)
    if main_job(subject).origin is Origin.PROBE:
        raise NotRun("Nothing was trained that could be served.", "Name a training script, as job.script.")
    return _saved(subject)


def _saved(subject: Subject) -> Path:
    if path := completed_main_job(subject).model_path:
        return path
    raise NotRun("The job left no model here to serve (model.present).", stopped_by="model.present")


def why_foreign(subject: Subject) -> CouldNotCheck | None:
    """Why the server cannot be expected to take this artifact here, if that is so."""
    main = main_job(subject)
    if main.origin is not Origin.OWN:
        return CouldNotCheck(
            f"The artifact comes from {main.title}, not from a job of yours.",
            "Name your training script in the policy, as job.script.",
        )
    if subject.dispatcher.service and not subject.policy.serve.is_described:
        return CouldNotCheck(
            "The job ran on SageMaker, and its model may need more than this machine has.",
            "If it does not, describe the endpoint under [serve] in the policy.",
        )
    return None
