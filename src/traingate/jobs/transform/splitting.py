"""Cut one object into the batches that requests carry."""

import io
import sys
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from traingate.jobs.transform.batch import BLOCK_BYTES, Batch, ObjectError
from traingate.jobs.transform.framing import FramingError, Piece, record_io_pieces, tf_record_pieces

MB = 2**20


@dataclass(frozen=True)
class Splitter:
    split_type: str
    single_record: bool
    max_bytes: int
    """0 means no limit."""

    def batches(self, stream: io.BufferedReader, scratch: Path) -> Generator[Batch, None, None]:
        """Each batch is the caller's to close. An empty object gives none."""
        limit = self.max_bytes or sys.maxsize
        batch, whole = Batch(scratch), 0  # `whole` is where the batch's last whole record ends.

        def room() -> int:
            return limit - batch.size

        try:
            for piece, ended in self._pieces(stream, room):
                batch.add(piece)
                if batch.size - whole > limit:
                    raise ObjectError(self._too_large(batch.first + batch.records))
                if batch.size > limit:
                    full, batch, whole = batch, batch.cut(whole), 0
                    yield full
                if ended:
                    batch.records, whole = batch.records + ended, batch.size
                    if self.single_record:
                        full, batch, whole = batch, batch.cut(whole), 0
                        yield full
            batch.records += batch.size > whole  # An unsplit object, or a last line with no newline.
            if batch.records:
                full, batch = batch, batch.cut(batch.size)
                yield full
        except FramingError as error:
            number = batch.first + batch.records
            raise ObjectError(f"Record {number:,} {error}. Check SplitType and CompressionType.") from error
        finally:
            batch.content.close()

    def name(self, batch: Batch) -> str:
        """Such as "lines 1 to 20"."""
        last = batch.first + batch.records - 1
        return f"{self._unit}s {batch.first:,} to {last:,}" if batch.records > 1 else f"{self._unit} {last:,}"

    @property
    def _unit(self) -> str:
        return "line" if self.split_type == "Line" else "record"

    def _too_large(self, number: int) -> str:
        over = f"is over MaxPayloadInMB ({self.max_bytes / MB:g}). Raise that"
        if self.split_type == "None":
            return f"The object {over}, or set a SplitType."
        return f"{self._unit.capitalize()} {number:,} {over}, or check SplitType."

    def _pieces(self, stream: io.BufferedReader, room: Callable[[], int]) -> Iterator[Piece]:
        match self.split_type:
            case "RecordIO":
                return record_io_pieces(stream, framed=not self.single_record)
            case "TFRecord":
                return tf_record_pieces(stream, framed=not self.single_record)
            case "Line" if self.single_record:
                lines = iter(partial(stream.readline, BLOCK_BYTES), b"")
                return ((line, line.endswith(b"\n")) for line in lines)
            case "Line":
                return _runs_of_lines(stream, room)
        return ((block, 0) for block in iter(partial(stream.read, BLOCK_BYTES), b""))


def _runs_of_lines(stream: io.BufferedReader, room: Callable[[], int]) -> Iterator[Piece]:
    """Of what is buffered, take all the lines that fit, or else one line, or else a part of one."""
    while block := stream.peek():
        end = block.rfind(b"\n", 0, room()) + 1 or block.find(b"\n") + 1 or len(block)
        piece = stream.read(end)
        yield piece, piece.count(b"\n")
