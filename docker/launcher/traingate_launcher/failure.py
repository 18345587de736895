"""Say why a job failed within the 1024 characters that SageMaker reports."""

import re
import signal

_ERROR_ROOM = 700
_FRAME_ROOM = 200
_TRACEBACK = re.compile(
    r"^(?P<ignored>Exception ignored.*\n)?.*Traceback \(most recent call last\):\n"
    r"(?P<frames>(?:[ \t].*\n)+)(?P<error>.*\n?)",
    re.MULTILINE,
)
_CHAIN_LINKS = ("direct cause of the following exception:", "another exception occurred:")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08]")


class JobFailedError(Exception):
    def __init__(self, reason: str, exit_code: int = 1) -> None:
        super().__init__(reason)
        self.reason = reason
        self.exit_code = exit_code


def process_failure(what: str, returncode: int, stdout: str, stderr: str) -> JobFailedError:
    """Describe a process that ended badly. `returncode` is negative for a signal."""
    if returncode < 0:
        hint = ", which usually means that memory ran out" if returncode == -signal.SIGKILL else ""
        ending = f"was killed by signal {-returncode} ({signal.strsignal(-returncode)}){hint}"
    else:
        ending = f"exited with code {returncode}"
    stdout, stderr = (_TERMINAL_CODES.sub("", text).replace("\r", "\n") for text in (stdout, stderr))
    error = python_error(stderr) or python_error(stdout) or _last_words(stdout, stderr)
    reason = f"{_shorten(what, 80)} {ending}" + (f": {error}" if error else ".")
    return JobFailedError(reason, returncode if returncode > 0 else 128 - returncode)


def python_error(output: str) -> str:
    """Return the last exception, then where it was raised: a traceback's own order would lose the error."""
    # What __del__ and atexit raise while the interpreter shuts down is an after-effect.
    output = _TRACEBACK.sub(lambda found: "" if found["ignored"] else found[0], output)
    tracebacks = list(_TRACEBACK.finditer(output))
    if not tracebacks:
        return ""
    last = tracebacks[-1]
    # Both ends count: TensorFlow puts the cause at the end of a long message.
    error = _shorten(output[last.start("error") :].strip(), _ERROR_ROOM)
    frames = re.findall(r"^ +(File .*)", last["frames"], re.MULTILINE)
    own_frames = [frame for frame in frames if "-packages/" not in frame and "/usr/lib/" not in frame]
    places = [_shorten(frame, _FRAME_ROOM) for frame in reversed(own_frames or frames)]
    lines = [error, *places[:1], *_first_cause(output, tracebacks), *places[1:]]
    return "\n  ".join(lines) if error else ""


def _first_cause(output: str, tracebacks: list[re.Match[str]]) -> list[str]:
    """Name the exception that began a chain, if the last one is part of one."""
    first = len(tracebacks) - 1
    while first and output[: tracebacks[first].start()].rstrip().endswith(_CHAIN_LINKS):
        first -= 1
    if first == len(tracebacks) - 1:
        return []
    return [f"Caused by {_shorten(tracebacks[first]['error'].strip(), _FRAME_ROOM)}"]


def _last_words(stdout: str, stderr: str) -> str:
    """Either stream may hold the error, so each gets room."""
    streams = [text.strip() for text in (stderr, stdout) if text.strip()]
    return "\n".join(_last_lines(text, _ERROR_ROOM // len(streams)) for text in streams)


def _last_lines(text: str, room: int) -> str:
    kept: list[str] = []
    for line in reversed(text.splitlines()):
        if kept and len(line) >= room:
            break
        kept.append(_shorten(line, room))
        room -= len(kept[-1]) + 1
    return "\n".join(reversed(kept))


def _shorten(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    half = (room - 7) // 2
    return f"{text[:half]} [...] {text[-half:]}"
