"""Put an endpoint on a port of 127.0.0.1, for curl, for boto3 and for other programs."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from traingate.errors import TraingateError, UsageError
from traingate.jobs.hosting.endpoint import Endpoint, ModelError
from traingate.jobs.hosting.invocation import header_names

_INVOCATIONS = re.compile(r"(/endpoints/[^/]+)?/invocations")
_CHUNK_BYTES = 2**20


class Front(ThreadingHTTPServer):
    """It takes its port at once, so that a busy one is refused before any container starts."""

    request_queue_size = 128
    endpoint: Endpoint

    def __init__(self, port: int, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise UsageError(
                f"Cannot listen on 127.0.0.1:{port}: {getattr(error, 'strerror', error)}.",
                "Choose another with --port; 0 takes any that is free.",
            ) from error

    def handle_error(self, *_: Any) -> None:
        """A caller that hangs up is no news."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*_)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Front

    def do_GET(self) -> None:
        if self.path != "/ping":
            self._refuse(404, "Send POST /invocations, or GET /ping.")
        else:
            self._reply(
                200 if self.server.endpoint.describe()["EndpointStatus"] == "InService" else 503, b"", {}
            )

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch("[0-9]{1,15}", length):
            self._refuse(411, "Send the request with a Content-Length.")
            return
        body = self.rfile.read(min(int(length), self.server.max_bytes + 1))
        for left in range(
            int(length) - len(body), 0, -_CHUNK_BYTES
        ):  # Or the caller would not hear the refusal.
            if not self.rfile.read(min(left, _CHUNK_BYTES)):
                return
        if _INVOCATIONS.fullmatch(self.path):
            self._invoke(body)
        else:
            self._refuse(
                404, "Send POST /invocations. Streaming and asynchronous calls run only on SageMaker itself."
            )

    def _invoke(self, body: bytes) -> None:
        asked = header_names("InvokeEndpointInput").items()
        fields = {name: self.headers[header] for name, header in asked if header in self.headers}
        try:
            response = self.server.endpoint.invoke_endpoint(Body=body, **fields)
        except ModelError as error:
            told = {key: value for key, value in error.response.items() if isinstance(value, str | int)}
            self._error(424, "ModelError", told)
        except UsageError as error:
            self._refuse(400, str(error))
        except TraingateError as error:
            self._error(503, "ServiceUnavailable", {"Message": str(error)})
        else:
            names = header_names("InvokeEndpointOutput").items()
            self._reply(
                200,
                response["Body"].read(),
                {header: response[name] for name, header in names if name in response},
            )

    def _refuse(self, status: int, message: str) -> None:
        self._error(status, "ValidationError", {"Message": message})

    def _error(self, status: int, code: str, fields: dict[str, Any]) -> None:
        headers = {"Content-Type": "application/json", "x-amzn-ErrorType": code, "Connection": "close"}
        self._reply(status, json.dumps({"ErrorCode": code, **fields}).encode() + b"\n", headers)

    def _reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """The container's own log is the one to read."""
