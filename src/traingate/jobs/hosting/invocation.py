"""InvokeEndpoint: what may be asked, and what comes back."""

import functools
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from traingate.causes.diagnosis import Diagnosis
from traingate.errors import TraingateError, UsageError
from traingate.jobs.hosting.exchange import Reply
from traingate.jobs.hosting.model import only_on_the_service
from traingate.jobs.names import LOCAL_ACCOUNT, region
from traingate.jobs.service_model import runtime_shapes
from traingate.jobs.validation import validate
from traingate.text import without_commands

MAX_MESSAGE_CHARACTERS = 2048


@dataclass(frozen=True)
class Answer:
    """An endpoint's reply to one request. `Endpoint.invoke` returns one."""

    body: bytes
    """The bytes that the container sent."""
    content_type: str | None
    """The reply's Content-Type header, if it had one."""
    custom_attributes: str | None
    """The reply's X-Amzn-SageMaker-Custom-Attributes header, if it had one."""
    seconds: float = field(compare=False)
    """How long the request took, without the wait for the endpoint to be ready."""

    @property
    def text(self) -> str:
        """The body decoded as UTF-8, with invalid bytes replaced."""
        return self.body.decode(errors="replace")


class ModelError(TraingateError):
    """The container answered with an error, or not at all. The service reports that as HTTP 424."""

    def __init__(self, endpoint: str, status: int, message: str, diagnosis: Diagnosis | None = None) -> None:
        self.status: int = status
        """The container's own HTTP status; 0 for a time-out or a lost connection."""
        self.message: str = message[:MAX_MESSAGE_CHARACTERS]
        """The first 2,048 characters of the container's reply, or of why there was none."""
        self.cause: str | None = diagnosis.cause if diagnosis else None
        """The name of the known cause that fits, or None if none does."""
        what = f"answered with status {status}" if status else "gave no answer"
        problem = f"The endpoint {endpoint} {what}" + (
            f": {self.message.strip()}" if message.strip() else "."
        )
        super().__init__(
            without_commands(f"{problem}\n{diagnosis.problem}" if diagnosis else problem),
            diagnosis.remedy if diagnosis else "",
        )
        self.response: dict[str, Any] = {
            "Error": {"Code": "ModelError", "Message": str(self)},
            "ResponseMetadata": {"HTTPStatusCode": 424},
            "Message": str(self),
            "OriginalStatusCode": status,
            "OriginalMessage": self.message,
            "LogStreamArn": f"arn:aws:logs:{region()}:{LOCAL_ACCOUNT}:log-group:/aws/sagemaker/Endpoints/{endpoint}",
        }
        """The error in the shape of `response` on botocore's ClientError."""


@functools.cache
def header_names(shape: str) -> dict[str, str]:
    """The header of each field of InvokeEndpointInput or InvokeEndpointOutput that is one."""
    members = runtime_shapes()[shape]["members"]
    return {
        name: member["locationName"] for name, member in members.items() if member.get("location") == "header"
    }


def read_invocation(fields: Mapping[str, Any], max_bytes: int) -> tuple[bytes, Mapping[str, str]]:
    """Return the body and the headers that reach the container."""
    if "Body" not in fields or not all(isinstance(fields[name], str) for name in fields if name != "Body"):
        validate(fields, "InvokeEndpoint", shapes=runtime_shapes())
    headers = _headers(tuple(item for item in fields.items() if item[0] != "Body"))
    body = fields["Body"].read(max_bytes + 1) if hasattr(fields["Body"], "read") else fields["Body"]
    body = body.encode() if isinstance(body, str) else body
    if not isinstance(body, bytes | bytearray | memoryview):
        raise UsageError(f"The request is a {type(body).__name__}.", "Serialize it, and send bytes or text.")
    if len(body) > max_bytes:
        raise UsageError(
            f"The request is over an endpoint's limit of {max_bytes:,} bytes.",
            "Send less at once, or use a transform. Where SageMaker takes more, raise max_payload_bytes.",
        )
    return bytes(body), headers


@functools.lru_cache(maxsize=64)
def _headers(given: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    """A caller sends the same ones each time, and checking them would cost a fifth of a small request."""
    fields = {**dict(given), "Body": ""}
    validate(fields, "InvokeEndpoint", shapes=runtime_shapes())
    if "TargetModel" in fields:
        raise only_on_the_service("TargetModel asks for a multi-model endpoint, which")
    headers = {
        header: fields[name] for name, header in header_names("InvokeEndpointInput").items() if name in fields
    }
    for header, value in headers.items():
        if "\n" in value or "\r" in value:
            raise UsageError(f"The header {header} holds a line break.", "Remove it.")
    return headers


def response_of(reply: Reply, variant: str) -> dict[str, Any]:
    """The API has no place for any other header."""
    from botocore.response import StreamingBody

    names = header_names("InvokeEndpointOutput")
    return {
        **{name: value for name, header in names.items() if (value := reply.headers.get(header)) is not None},
        "InvokedProductionVariant": variant,
        "Body": StreamingBody(io.BytesIO(reply.body), len(reply.body)),
        "ResponseMetadata": {"HTTPStatusCode": 200},
    }
