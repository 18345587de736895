"""Turn the hosts' output into lines and metrics, in memory that does not grow with the log."""

import codecs
import math
import re
import sys
import threading
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TextIO

import regex

from traingate.errors import InfrastructureError
from traingate.runner.options import JobOptions
from traingate.runner.results import MetricPoint
from traingate.text import without_commands

Chunk = tuple[bytes | None, bytes | None]

TAIL_CHARACTERS = 64 * 1024
MAX_LINE_CHARACTERS = 256 * 1024  # CloudWatch splits longer events too.
MAX_METRIC_POINTS = 2000
_REGEX_SECONDS = 5
_COLOUR = re.compile("\x1b\\[[0-9;]*[A-Za-z]|\x08")


def print_log(host: str, lines: list[str], stream: TextIO | None = None) -> None:
    """A log handler that prints each line after its host's name, by default to stderr."""
    text = f"{host} | " + f"\n{host} | ".join(lines)
    # A closed pipe or a narrow encoding costs log lines, never the job.
    with suppress(OSError, ValueError):
        print(without_commands(_COLOUR.sub("", text)) + "\n", end="", file=stream or sys.stderr, flush=True)


def log_paths(options: JobOptions, hosts: int) -> list[Path]:
    folder = options.log_dir
    return [folder.absolute() / f"algo-{number + 1}.log" for number in range(hosts)] if folder else []


@contextmanager
def _log_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(
            f"The job was given up, as its log cannot be written to {path}: {error.strerror}.",
            "Make room on that disk, or keep the logs elsewhere (--log-dir).",
        ) from error


def _copied(chunks: Iterable[Chunk], file: BinaryIO, path: Path) -> Generator[Chunk, None, None]:
    """Copy the bytes into `file` by whole lines, so that stderr never lands inside a line of stdout."""

    def write(data: bytes) -> None:
        with _log_errors(path):
            while data:
                data = data[file.write(data) :]

    unfinished = [b"", b""]
    try:
        for pair in chunks:
            for stream, data in enumerate(pair):
                held = unfinished[stream] + (data or b"")
                end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
                end = len(held) if len(held) - end > MAX_LINE_CHARACTERS else end
                unfinished[stream] = held[end:]
                write(held[:end])
            yield pair
    finally:
        write(b"\n".join(filter(None, unfinished)))


class LineSplitter:
    """Cuts a byte stream after whole lines. A carriage return ends a line, as in a progress bar."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""
        self._after_return = False

    def feed(self, data: bytes, *, last: bool = False) -> str:
        """Return the lines that `data` completes, each ended by a newline."""
        text = self._decoder.decode(data, last)
        if text:
            skip = self._after_return and text.startswith("\n")
            self._after_return = text.endswith("\r")
            text = text[skip:].replace("\r\n", "\n").replace("\r", "\n")
        whole, newline, self._unfinished = (self._unfinished + text).rpartition("\n")
        if self._unfinished and (last or len(self._unfinished) > MAX_LINE_CHARACTERS):
            rest, self._unfinished = self._unfinished, ""
            return f"{whole}{newline}{rest}\n"
        return whole + newline


class Metrics:
    def __init__(self, definitions: Iterable[Mapping[str, str]]) -> None:
        self._patterns = [(entry["Name"], regex.compile(entry["Regex"])) for entry in definitions]
        self.history: dict[str, list[MetricPoint]] = {name: [] for name, _ in self._patterns}
        self.non_numeric: dict[str, str] = {}
        self.too_slow: list[str] = []
        self.event_time: datetime | None = None  # For a log that is read later than it was written.

    def read(self, host: str, lines: Sequence[str]) -> None:
        for name, pattern in self._patterns:
            if name in self.too_slow or not pattern.groups:
                continue
            try:
                for line in lines:
                    for match in pattern.finditer(line, timeout=_REGEX_SECONDS):
                        self._record(name, match[1] or "", host, self.event_time or datetime.now(UTC))
            except TimeoutError:
                self.too_slow.append(name)

    def _record(self, name: str, capture: str, host: str, time: datetime) -> None:
        try:
            value = float(capture)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            self.non_numeric[name] = capture[:100]
            return
        self.non_numeric.pop(name, None)
        points = self.history[name]
        if len(points) >= MAX_METRIC_POINTS:
            del points[1::2]
        points.append(MetricPoint(value, time, host))


@dataclass(eq=False)
class _Watch:
    pattern: re.Pattern[str]
    host: str | None
    seen: bool = False

    def look(self, host: str, text: str) -> None:
        self.seen = self.seen or (self.host in (None, host) and bool(self.pattern.search(text)))


class JobLog:
    """Everything that a job's hosts print. Each host's thread writes to it."""

    def __init__(self, options: JobOptions, metrics: Iterable[Mapping[str, str]] = ()) -> None:
        """Each metric has a Name and a Regex."""
        self.metrics = Metrics(metrics)
        self._options = options
        self._tails: dict[str, str] = {}
        self._watches: list[_Watch] = []
        self._changed = threading.Condition()
        self._closed = False
        self._files_begun: set[Path] = set()

    def follow(self, host: str, chunks: Iterable[Chunk]) -> None:
        """Read a container's (stdout, stderr) chunks to their end."""
        splitters = (LineSplitter(), LineSplitter())
        with ExitStack() as stack:
            if self._options.log_dir:
                path = self._options.log_dir / f"{host}.log"
                file = stack.enter_context(self._open(path))
                chunks = stack.enter_context(closing(_copied(chunks, file, path)))
            for pair in chunks:
                for splitter, data in zip(splitters, pair, strict=True):
                    if data:
                        self._add(host, splitter.feed(data))
        for splitter in splitters:
            self._add(host, splitter.feed(b"", last=True))

    def _open(self, path: Path) -> BinaryIO:
        with _log_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if path not in self._files_begun:
                path.unlink(missing_ok=True)  # If it is a link, what it leads to is not ours to empty.
                self._files_begun.add(path)
            return path.open("ab", buffering=0)

    def _add(self, host: str, text: str) -> None:
        if not text:
            return
        handler = self._options.on_log
        lines = text[:-1].split("\n") if handler or self.metrics.history else []
        with self._changed:
            self._tails[host] = (self._tails.get(host, "") + text)[-TAIL_CHARACTERS:]
            self.metrics.read(host, lines)
            for watch in self._watches:
                watch.look(host, text)
            self._changed.notify_all()
        if handler:
            handler(host, lines)

    def begin_attempt(self) -> None:
        with self._changed:
            self._tails.clear()

    def tail(self, host: str) -> str:
        return self._tails.get(host, "")

    def wait_for(self, pattern: str, timeout: float | None, host: str | None) -> bool:
        watch = _Watch(re.compile(pattern, re.MULTILINE), host)
        with self._changed:
            for name, tail in self._tails.items():
                watch.look(name, tail)
            self._watches.append(watch)
            try:
                self._changed.wait_for(lambda: watch.seen or self._closed, timeout)
            finally:
                self._watches.remove(watch)
        return watch.seen

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
