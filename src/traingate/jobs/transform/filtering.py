"""DataProcessing: filter each record before the model, join it to its answer, and filter the result."""

import codecs
import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

from traingate.jobs.transform.batch import Batch, ObjectError, blocks_of
from traingate.jobs.transform.formats import CSV, JSON, Csv, Json, media_type
from traingate.jobs.transform.jsonpath import JsonPath
from traingate.text import shortened

MAX_RECORD_BYTES = 16 * 2**20
_BAD_RECORD = (ValueError, RecursionError)


class Filters:
    """Made from a valid request. It holds one record in memory at a time."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        settings, source = request.get("DataProcessing", {}), request["TransformInput"]
        self._input = JsonPath(settings.get("InputFilter") or "$")
        self._output = JsonPath(settings.get("OutputFilter") or "$")
        self._joins = settings.get("JoinSource") == "Input"
        self._type = media_type(source.get("ContentType", ""))
        self._format = Csv() if self._type == CSV else Json()
        self._one_document = self._type == JSON and source.get("SplitType", "None") == "None"
        self._ending = b"" if self._one_document else b"\n"
        self.changes_requests = bool(self._input.steps)
        self.changes_answers = self._joins or bool(self._output.steps)

    def filter_request(self, batch: Batch, target: BinaryIO) -> None:
        for number, text, record in self._inputs(batch):
            try:
                target.write(self._format.write(self._input.select(record)) + self._ending)
            except _BAD_RECORD as error:
                what = f"InputFilter {self._input.text} fails on {self._name(number)}"
                raise _failure(what, error, text) from error

    def join_and_filter(self, batch: Batch, answer: BinaryIO, target: BinaryIO) -> None:
        # A JSON answer to one record may be spread over many lines.
        whole = self._type == JSON and batch.records == 1
        texts = _records(answer, whole=whole)
        if self._joins and not whole:
            _require_as_many_lines(batch, answer)
        records = self._inputs(batch) if self._joins else itertools.repeat((0, b"", None))
        for position, (text, (number, _, record)) in enumerate(zip(texts, records, strict=False), start=1):
            try:
                value = self._format.read(text)
            except _BAD_RECORD as error:
                what = "The answer" if whole else f"Line {position:,} of the answer"
                raise _failure(f"{what} cannot be read", error, text) from error
            try:
                value = self._format.join(record, value) if self._joins else value  # type: ignore[arg-type]
                target.write(self._format.write(self._output.select(value)) + self._ending)
            except _BAD_RECORD as error:
                what = f"{self._name(number)} with its answer" if self._joins else "the answer"
                raise _failure(f"OutputFilter {self._output.text} fails on {what}", error) from error

    def _inputs(self, batch: Batch) -> Iterator[tuple[int, bytes, Any]]:
        for number, text in enumerate(_records(batch.content, whole=self._one_document), start=batch.first):
            try:
                record = self._format.read(text)
            except _BAD_RECORD as error:
                raise _failure(f"{self._name(number).capitalize()} cannot be read", error, text) from error
            yield number, text, record

    def _name(self, number: int) -> str:
        return "the object" if self._one_document else f"line {number:,}"


def _failure(what: str, error: Exception, text: bytes | None = None) -> ObjectError:
    """The text's beginning shows what no parser says, such as semicolons in place of commas."""
    message = f"{what}: {'it is nested too deeply' if isinstance(error, RecursionError) else error}."
    if text is not None:
        shown = shortened(text[:400].decode(errors="replace"), 60)
        message += f" It reads {shown!r}." if text.strip() else " It is blank."
    return ObjectError(message)


def _records(spool: BinaryIO, *, whole: bool) -> Iterator[bytes]:
    spool.seek(0)
    longest = MAX_RECORD_BYTES + 1
    for text in [spool.read(longest)] if whole else iter(partial(spool.readline, longest), b""):
        if len(text) == longest:
            raise ObjectError(
                f"A record or answer is over {MAX_RECORD_BYTES >> 20} MiB, the most that traingate filters or joins."
            )
        yield text.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n").removesuffix(b"\r")


def _require_as_many_lines(batch: Batch, answer: BinaryIO) -> None:
    asked, answered = (_count_lines(spool) for spool in (batch.content, answer))
    if asked != answered:
        blank = (n for n, line in enumerate(_records(batch.content, whole=False), batch.first) if not line)
        hint = "".join(f" Line {number:,} is blank." for number in itertools.islice(blank, 1))
        raise ObjectError(
            f"A join needs one line of answer for each line of input, and {asked:,} got {answered:,}.{hint}"
        )


def _count_lines(spool: BinaryIO) -> int:
    lines, last = 0, b"\n"
    for last in blocks_of(spool):
        lines += last.count(b"\n")
    return lines + (not last.endswith(b"\n"))
