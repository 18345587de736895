"""The names, places and roles that a local request is given."""

import os
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from traingate.errors import UsageError

Request = dict[str, Any]
Location = str | Path

LOCAL_ACCOUNT = "000000000000"
LOCAL_ROLE = f"arn:aws:iam::{LOCAL_ACCOUNT}:role/SageMakerRole"
DEFAULT_MAX_SECONDS = 24 * 60 * 60


def region() -> str:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-west-2"


def arn(kind: str, name: str) -> str:
    """`kind` is such as "training-job" or "endpoint"."""
    return f"arn:aws:sagemaker:{region()}:{LOCAL_ACCOUNT}:{kind}/{name}"


def unique_name() -> str:
    return f"traingate-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def to_uri(location: Location) -> str:
    """Paths become file:// URIs. As in the SDK, the path in one is literal, with no percent-quoting."""
    text = str(location)
    if not text:  # As from a shell variable that is not set. It would mean the working directory.
        raise UsageError("A location is empty.", "Name a folder, a file or an s3:// URI.")
    return text if "://" in text else f"file://{Path(text).absolute()}"
