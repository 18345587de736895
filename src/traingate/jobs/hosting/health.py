"""Ping a container until it is healthy, or say why it never was."""

import threading
import time
from collections.abc import Callable

from traingate.causes.diagnosis import Diagnosis
from traingate.jobs.hosting.exchange import PORT, Connections, NoAnswer, Reply
from traingate.jobs.hosting.listeners import listeners
from traingate.jobs.hosting.start_error import explained
from traingate.text import gist, some

PING_SECONDS = 2
START_SECONDS = 8 * 60
_STEADY_PINGS = 3
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_SECONDS_ON_LOOPBACK = 3
_SECONDS_TO_FIRST_NEWS = 15
_MORE_TIME = "If it only needs longer, raise the start limit (start_seconds)."


class HealthWatch:
    def __init__(self, connections: Connections, container: str, ended: threading.Event) -> None:
        self._connections, self._container, self._ended = connections, container, ended
        self._last: Reply | NoAnswer | None = None
        self._ever_passed = False

    def wait(
        self, seconds: float, from_log: Callable[[str], Diagnosis | None], tell: Callable[[Diagnosis], None]
    ) -> Diagnosis | None:
        """Return None once pings pass steadily, and otherwise the cause. `tell` gets news of a long wait."""
        started = time.monotonic()
        look_at, passes, looks_on_loopback = started + 1, 0, 0
        tell_at = started + _SECONDS_TO_FIRST_NEWS
        while not self._ended.is_set():
            passes = passes + 1 if self._ping() else 0
            if passes == _STEADY_PINGS:
                return None
            now = time.monotonic()
            if not passes and now >= started + seconds:
                break
            if now >= look_at:
                # Nothing else can take the port meanwhile, so there is no point in waiting minutes.
                looks_on_loopback = looks_on_loopback + 1 if self._on_loopback() else 0
                look_at = now + 1
                if looks_on_loopback >= _SECONDS_ON_LOOPBACK:
                    break
            if now >= tell_at:
                tell(self._explain(round(now - started), from_log))
                tell_at = now + 2 * (now - started)
            pause = min(max((now - started) / 40, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._ended.wait(_SHORTEST_PAUSE if passes else pause)
        return self._on_loopback() or self._explain(seconds, from_log)

    def _ping(self) -> bool:
        try:
            reply = self._connections.send("GET", "/ping", seconds=PING_SECONDS, max_bytes=2**24)
        except NoAnswer as error:
            self._last = error
            return False
        if reply.status != 200:
            self._last = reply
        self._ever_passed |= reply.status == 200
        return reply.status == 200

    def _on_loopback(self) -> Diagnosis | None:
        addresses = [address for address, port in listeners(self._container) or () if port == PORT]
        if not addresses or not all(address.is_loopback for address in addresses):
            return None
        return Diagnosis(
            "loopback",
            f"The server is bound to {addresses[0]}, where no request from outside the container arrives.",
            f"Bind it to 0.0.0.0:{PORT}.",
        )

    def _explain(self, seconds: float, from_log: Callable[[str], Diagnosis | None]) -> Diagnosis:
        last, symptom = (
            self._last,
            f"/ping did not pass {'steadily ' * self._ever_passed}within {seconds:g} s.",
        )
        if isinstance(last, Reply):
            text = last.body.decode(errors="replace")
            symptom += f" Its status was {last.status}" + (f": {gist(text)}" if text.strip() else ".")
            remedy = f"Answer GET /ping with status 200. {_MORE_TIME}"
            return explained(Diagnosis("bad-ping", symptom, remedy), from_log(text))
        if last and last.timed_out:
            problem = f"{symptom} The server is too slow: each ping has {PING_SECONDS} s."
            return Diagnosis("too-slow", problem, "Load the model once, at the start, and keep /ping quick.")
        bound = listeners(self._container)
        ports = sorted({port for _, port in bound or ()})
        if PORT in ports:
            problem = f"{symptom} {last.problem if last else ''}"
            return Diagnosis(
                "bad-ping", problem, f"Serve plain HTTP on 0.0.0.0:{PORT}, and answer GET /ping."
            )
        if ports:
            problem = f"{symptom} The server listens on port {some(list(map(str, ports)))}, not on {PORT}."
            return Diagnosis("other-port", problem, f"Bind it to 0.0.0.0:{PORT}. {_MORE_TIME}")
        if found := from_log(""):
            return explained(Diagnosis("too-slow", symptom, ""), found)
        state = "cannot be reached" if bound is None else "listens on no port yet"
        problem = f"{symptom} The server is slow to start, or is stuck: it {state}."
        return Diagnosis("too-slow", problem, f"Have `serve` listen on 0.0.0.0:{PORT}. {_MORE_TIME}")
