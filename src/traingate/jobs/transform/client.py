"""The service's side of HTTP: ask a server how to batch, and invoke it with retries."""

import codecs
import itertools
import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

from traingate.jobs.hosting.server import NoAnswer, Server
from traingate.jobs.transform.batch import BLOCK_BYTES, ObjectError, blocks_of
from traingate.text import gist

_PARAMETER_SECONDS = 10
_PARAMETER_BYTES = 64 * 1024
_SECONDS_BETWEEN_TRIES = 0.1
_BEGINNINGS: dict[bytes | tuple[bytes, ...], str] = {
    codecs.BOM_UTF8: "a byte order mark, which is sent as it is. Save the file without one.",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16's byte order mark. Save the file as UTF-8.",
    b"\x1f\x8b": "a gzip header. Set CompressionType to Gzip to have it unpacked.",
}


class Halted(Exception):
    """The job was stopped or aborted."""


class ServerGone(Exception):
    """No answer will come any more."""


class Client:
    def __init__(
        self,
        server: Server,
        request: Mapping[str, Any],
        halted: threading.Event,
        warn: Callable[[str], None],
    ) -> None:
        config = request.get("ModelClientConfig", {})
        self._seconds = config.get("InvocationsTimeoutInSeconds", 600)
        self._tries = 1 + config.get("InvocationsMaxRetries", 3)
        headers = {
            "Content-Type": request["TransformInput"].get("ContentType"),
            "Accept": request["TransformOutput"].get("Accept"),
        }
        self._headers = {name: value for name, value in headers.items() if value}
        self._server, self._halted, self._warn = server, halted, warn
        self.failed = ""
        """The first error that was final."""
        self.retried = ""
        """The first error that a retry got over."""

    def raise_if_halted(self) -> None:
        if self._halted.is_set():
            raise Halted

    def raise_if_gone(self) -> None:
        """A connection to a container that has left its network may stay silent until its time is up."""
        if not self._server.running:
            self.raise_if_halted()
            problem = "The server ended before it had answered."
            self.failed = self.failed or problem
            raise ServerGone(problem)

    def execution_parameters(self) -> bytes | None:
        try:
            reply = self._server.send(
                "GET", "/execution-parameters", seconds=_PARAMETER_SECONDS, max_bytes=_PARAMETER_BYTES
            )
        except NoAnswer as error:
            self.raise_if_halted()
            self._warn(f"/execution-parameters was ignored. {error}")
            return None
        if reply.status >= 500 and reply.status != 501:
            self._warn(f"/execution-parameters was ignored, as it gave status {reply.status}.")
        return reply.body if reply.status == 200 else None

    def invoke(self, body: BinaryIO, answer: BinaryIO, *, chunked: bool) -> None:
        earlier = ""
        for tries in itertools.count(1):
            self.raise_if_halted()
            error, worth_retrying = self._try(body, answer, chunked)
            if not error:
                self.retried = self.retried or earlier
                return
            self.raise_if_halted()
            if tries == self._tries or not (worth_retrying and self._server.running):
                self.failed = self.failed or error
                raise ObjectError(error + f" It was tried {tries} times." * (tries > 1) + _hint(body))
            earlier = error
            answer.seek(0)
            answer.truncate()  # A part of an answer may have come before the connection broke.
            self._halted.wait(_SECONDS_BETWEEN_TRIES)

    def _try(self, body: BinaryIO, answer: BinaryIO, chunked: bool) -> tuple[str, bool]:
        """Return what went wrong, if anything, and whether another try could end otherwise."""
        size, blocks = body.seek(0, os.SEEK_END), blocks_of(body)
        content = blocks if chunked or size > BLOCK_BYTES else b"".join(blocks)
        headers = self._headers if chunked else {**self._headers, "Content-Length": str(size)}
        try:
            reply = self._server.send(
                "POST", "/invocations", content, headers, seconds=self._seconds, into=answer
            )
        except NoAnswer as silence:
            return silence.problem, True
        if reply.ok:
            return "", False
        said = gist(reply.body.decode(errors="replace"))
        error = f"The server answered {reply.status}" + (f': "{said}".' if said else ", with no message.")
        return error, reply.status >= 500 or reply.status in (408, 429)


def _hint(body: BinaryIO) -> str:
    beginning = next(blocks_of(body), b"")
    hints = (hint for marks, hint in _BEGINNINGS.items() if beginning.startswith(marks))
    return "".join(f" The request begins with {hint}" for hint in hints)
