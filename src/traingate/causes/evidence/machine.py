"""What the container was given and denied: the network, credentials, a GPU, a request."""

import re

from traingate.causes.evidence.code import why_offline
from traingate.causes.failure import Failure
from traingate.causes.logged_errors import last_error
from traingate.causes.row import Facts


def nothing_else_went_wrong(failure: Failure, _: re.Match[str]) -> Facts:
    """The log shows no other error."""
    error = last_error(failure.log)
    return None if error and "Killed" not in error.words else {}


def had_no_network(failure: Failure, match: re.Match[str]) -> Facts:
    """There was no network, and the name is not a peer's."""
    is_a_peer = re.search(r"\balgo-\d", match.string)
    return {"why": why_offline(failure)} if failure.offline and not is_a_peer else None


def had_no_credentials(failure: Failure, _: re.Match[str]) -> Facts:
    """The container got no credentials."""
    if failure.has_credentials:
        return None
    if failure.isolated:
        return {"why": "Under network isolation there are none, on SageMaker either."}
    return {"why": "A local container gets none without --pass-credentials."}


def model_dir_out_of_reach(failure: Failure, _: re.Match[str]) -> Facts:
    """`model_dir` is on S3, and the job had no network or no credentials."""
    place = failure.hyperparameters.get("model_dir", "").strip('"')
    is_meant = place in failure.error or "s3_utils" in failure.error
    if not (place.startswith("s3://") and is_meant) or (failure.has_credentials and not failure.offline):
        return None
    return {"place": place, "why": why_offline(failure) if failure.offline else "a job without credentials"}


def had_no_gpu(failure: Failure, _: re.Match[str]) -> Facts:
    """The container got no GPU."""
    return None if failure.has_gpu else {}


def sent_header(failure: Failure, match: re.Match[str]) -> Facts:
    """The request's own header is quoted."""
    name = "Content-Type" if match["status"] == "415" else "Accept"
    return {"header": f"{name}: {failure.headers[name]}" if name in failure.headers else f"no {name}"}
