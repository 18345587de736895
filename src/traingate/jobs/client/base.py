"""What the operations share: how a request is read, its tags, and the refusal of every other operation."""

import copy
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

from botocore.exceptions import ClientError

from traingate.jobs.client.errors import unknown_operation, with_client_error
from traingate.jobs.client.promises import map_text
from traingate.jobs.client.records import TAGS
from traingate.jobs.hosting.endpoint import ModelError
from traingate.jobs.names import Request, arn, to_uri
from traingate.runner.options import JobOptions

_LOCATIONS = {"S3Uri", "S3OutputPath", "ModelDataUrl"}


class BaseClient:
    exceptions = SimpleNamespace(ClientError=ClientError, ModelError=with_client_error(ModelError))

    def __init__(self, options: JobOptions | None = None) -> None:
        self._given_options = options or JobOptions()

    def _options(self) -> JobOptions:
        """The runner's settings for what is about to start."""
        return self._given_options

    def _request(self, fields: Request) -> Request:
        """Return a copy in which each plain path is a file:// URI. An adapter undoes its SDK's habits here."""
        return map_text(fields, lambda field, text: to_uri(text) if text and field in _LOCATIONS else text)

    def _created(self, kind: str, name: str, request: Request) -> str:
        """Keep the request's tags, and return the ARN."""
        TAGS[arn(kind, name)] = list(request.get("Tags", ()))
        return arn(kind, name)

    def list_tags(self, ResourceArn: str, **_paging: Any) -> dict[str, Any]:
        return {"Tags": copy.deepcopy(TAGS.get(ResourceArn, []))}

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)

        def refuse(*_arguments: Any, **_fields: Any) -> NoReturn:
            raise unknown_operation(name)

        return refuse
