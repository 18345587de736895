"""Call AWS patiently: a job that costs money is not abandoned over throttling or a short outage."""

import random
import time
from collections.abc import Callable
from typing import Any

from botocore import exceptions

ATTEMPTS = 10
_THROTTLED = {"Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded"}


def error_code(error: BaseException) -> str:
    return str(error.response["Error"].get("Code")) if isinstance(error, exceptions.ClientError) else ""


def is_transient(error: BaseException) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return error_code(error) in _THROTTLED or status >= 500
    return isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)


def patiently(
    operation: Callable[..., Any], request: dict[str, Any], pause: float, attempts: int = ATTEMPTS
) -> Any:
    """Retry with growing, jittered pauses. botocore's own retries give up within seconds."""
    for attempt in range(attempts - 1):
        try:
            return operation(**request)
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            if not is_transient(error):
                raise
        time.sleep(pause * min(2**attempt / 4, 12) * random.uniform(0.5, 1))
    return operation(**request)
