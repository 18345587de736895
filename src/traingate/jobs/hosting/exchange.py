"""HTTP to a container, with one deadline for the whole answer and no header that was not asked for."""

import http.client
import io
import select
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from typing import IO, Any

from traingate.errors import TraingateError

PORT = 8080
_CHUNK_BYTES = 2**18
_ERROR_BYTES = 2**16
_ACCEPT_SECONDS = 10
_IDLE_SECONDS = 1  # Servers hang up on an idle connection, gunicorn after 2 s.
Body = bytes | Iterable[bytes]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes
    """Of an error, only the start."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class NoAnswer(TraingateError):
    """The connection was refused or lost, or the answer was late, too large or not HTTP."""

    def __init__(self, problem: str, *, timed_out: bool = False, hung_up: bool = False) -> None:
        super().__init__(problem)
        self.timed_out, self.hung_up = timed_out, hung_up


class _Socket(socket.socket):
    """A time-out alone would start anew with each byte that a slow server lets out."""

    deadline = 0.0

    def _use_time_left(self) -> None:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self.settimeout(left)

    def recv_into(self, *arguments: Any, **named: Any) -> int:
        self._use_time_left()
        return super().recv_into(*arguments, **named)

    def sendall(self, *arguments: Any) -> None:
        self._use_time_left()
        super().sendall(*arguments)


class Connections:
    """Threads may share one. Each request has a connection to itself, which a later one may use again."""

    def __init__(self, connect: Callable[[float], socket.socket]) -> None:
        self._connect = connect
        self._idle: list[tuple[_Socket, float]] = []
        self._all: weakref.WeakSet[_Socket] = weakref.WeakSet()
        self._lock = threading.Lock()

    def send(
        self,
        method: str,
        path: str,
        body: Body = b"",
        headers: Mapping[str, str] | None = None,
        *,
        seconds: float,
        accept_seconds: float | None = None,
        into: IO[bytes] | None = None,
        max_bytes: int | None = None,
    ) -> Reply:
        """A stream is sent in chunks unless `headers` has its length. `into` takes a good answer's body."""
        deadline = time.monotonic() + seconds
        response = None
        if isinstance(body, bytes) and (line := self._take_idle()):
            try:
                response = _ask(line, method, path, body, headers or {}, deadline, seconds)
            except NoAnswer as error:
                if not error.hung_up:  # A server may drop a kept connection just as it is used.
                    raise
        if response is None:
            line = self._open(accept_seconds or min(seconds, _ACCEPT_SECONDS))
            response = _ask(line, method, path, body, headers or {}, deadline, seconds)
        assert line is not None
        reusable = False
        try:
            reply = _read(response, into, max_bytes, seconds)
            # A ping's connection is not kept, so a first real request is never sent twice.
            reusable = method == "POST" and reply.ok and not response.will_close
            return reply
        finally:
            response.close()
            if reusable:
                with self._lock:
                    self._idle.append((line, time.monotonic()))
            else:
                line.close()

    def _open(self, seconds: float) -> _Socket:
        try:
            line = _Socket(fileno=self._connect(seconds).detach())
        except TimeoutError as error:
            raise NoAnswer(f"The connection was not accepted within {seconds:g} s.") from error
        except OSError as error:
            raise NoAnswer(f"The connection to port {PORT} was refused.") from error
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._lock:
            self._all.add(line)
        return line

    def _take_idle(self) -> _Socket | None:
        with self._lock:
            while self._idle:
                line, since = self._idle.pop()
                poller = select.poll()
                poller.register(line, select.POLLIN)
                if time.monotonic() - since < _IDLE_SECONDS and not poller.poll(0):
                    return line
                line.close()
        return None

    def close(self) -> None:
        """A connection to a container that has left its network would stay silent until its time is up."""
        self.close_idle()
        with self._lock:
            for line in self._all:
                with suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)

    def close_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[0].close()


def _ask(
    line: _Socket,
    method: str,
    path: str,
    body: Body,
    headers: Mapping[str, str],
    deadline: float,
    seconds: float,
) -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection("model.aws.local", PORT)
    connection.sock, line.deadline = line, deadline
    if chunked := not isinstance(body, bytes) and "Content-Length" not in headers:
        headers = {**headers, "Transfer-Encoding": "chunked"}
    elif isinstance(body, bytes) and (body or method == "POST"):
        headers = {**headers, "Content-Length": str(len(body))}
    try:
        connection.putrequest(method, path, skip_accept_encoding=True)
        for name, value in headers.items():
            connection.putheader(name, value)
        with _as_no_answer(seconds):
            # A server may give its reason and hang up before it has read the whole request.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.endheaders(body or None, encode_chunked=chunked)
            response = http.client.HTTPResponse(line, method=method)
            try:
                response.begin()
            except BaseException:
                response.close()
                raise
    except BaseException:
        line.close()
        raise
    return response


def _read(
    response: http.client.HTTPResponse, into: IO[bytes] | None, max_bytes: int | None, seconds: float
) -> Reply:
    if not 200 <= response.status < 300:
        start = b""
        with suppress(NoAnswer), _as_no_answer(seconds):
            start = response.read(_ERROR_BYTES)
        return Reply(response.status, response.headers, start)
    kept, size = io.BytesIO(), 0
    while True:
        with _as_no_answer(seconds):
            chunk = response.read(_CHUNK_BYTES)
        if not chunk:
            break
        size += len(chunk)
        if max_bytes is not None and size > max_bytes:
            raise NoAnswer(f"The answer is over the limit of {max_bytes:,} bytes.")
        (into or kept).write(chunk)
    if response.length:
        raise NoAnswer(f"The answer broke off after {size:,} of {size + response.length:,} bytes.")
    return Reply(response.status, response.headers, kept.getvalue())


@contextmanager
def _as_no_answer(seconds: float) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise NoAnswer(f"There was no whole answer within {seconds:g} s.", timed_out=True) from error
    except ConnectionError as error:
        raise NoAnswer("The server hung up before it had answered.", hung_up=True) from error
    except (http.client.HTTPException, ValueError) as error:
        raise NoAnswer(f"The answer is cut short or is not HTTP: {error!r:.200}.") from error
