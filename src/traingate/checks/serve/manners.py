"""What AWS asks of a server, but is not known to enforce."""

from collections.abc import Iterator

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import finding, raise_findings, reported_elsewhere
from traingate.checks.core.subject import Subject
from traingate.checks.serve.endpoint import running_trial, started
from traingate.checks.serve.setting import serving_image
from traingate.checks.serve.trial import STOP_SECONDS, Trial


def _doubts(subject: Subject, trial: Trial) -> Iterator[tuple[str, str, str]]:
    if not trial.takes_post_ping:
        problem = "The server refuses POST /ping. AWS's guide asks for it, though only GET has been seen."
        yield "post-ping", problem, "Take /ping as POST too."
    if trial.outlives_sigterm:
        problem = f"The server still ran {STOP_SECONDS} s after SIGTERM. The service kills it after 30 s."
        yield "sigterm", problem, "End on SIGTERM. In a script, start the server with `exec`."
    image = serving_image(subject)
    if image.id != subject.image.id and image.user.partition(":")[0] not in ("", "0", "root"):
        problem = f"{image.reference} runs as {image.user}, and AWS's guide expects root."
        yield "user", problem, "Drop its USER instruction, or confirm on the service that it comes up."


@check(
    "serve.contract",
    "the server keeps to the rest of AWS's guide",
    remedy="Follow the guide, or confirm on the service that the endpoint works.",
    needs=[started],
)
def test_contract(subject: Subject) -> None:
    """Warns if the server refuses POST /ping (key `post-ping`), or still runs 10 s after SIGTERM (`sigterm`). If the
    policy names another image in `serve.image`, it also warns if that image's user is not root (`user`). The check
    `image.user` does the same for the image under test."""
    with reported_elsewhere():
        trial = running_trial(subject)
    raise_findings((finding(*doubt, harm=False) for doubt in _doubts(subject, trial)), logs=trial.log)
