"""Pipe mode: stream a channel through one FIFO for each epoch."""

import fcntl
import itertools
import os
import secrets
import shutil
import struct
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, cast

from isal import igzip, isal_zlib

from traingate.errors import TraingateError
from traingate.runner.channels import Channel
from traingate.runner.storage import CHUNK_BYTES, Storage, StoredObject, local_path

RECORD_MAGIC = 0xCED7230A
_MAX_RECORD_BYTES = 2**29 - 1  # The length shares its 32 bits with three flags.
# The service tells readers to wait for the next FIFO. This gap makes one that does not wait fail here too.
_SECONDS_BETWEEN_EPOCHS = 0.05


class PipeFeeder:
    """Feeds one host's FIFOs until closed."""

    def __init__(
        self,
        channel: Channel,
        host: str,
        data_folder: Path,
        private: Path,
        storage: Storage,
        fail: Callable[[str], None],
    ) -> None:
        self._channel, self._host, self._storage, self._fail = channel, host, storage, fail
        # The container sees only hard links, so nothing that it renames can redirect our writes.
        self._private = private
        self._fifo = private / f"{secrets.token_hex(8)}.fifo"
        self._data_folder = os.open(data_folder, os.O_RDONLY | os.O_DIRECTORY)
        self._closing = threading.Event()
        self.opened = False
        """Whether the job has opened any of the FIFOs."""
        self._offer(0)
        self._thread = threading.Thread(target=self._feed, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        while self._thread.is_alive():
            with suppress(OSError):  # A reader that comes and goes wakes the writer.
                os.close(os.open(self._fifo, os.O_RDONLY | os.O_NONBLOCK))
            self._thread.join(0.005)
        os.close(self._data_folder)

    def _offer(self, epoch: int) -> None:
        self._fifo.unlink(missing_ok=True)
        os.mkfifo(self._fifo)
        self._fifo.chmod(0o644)
        os.link(self._fifo, f"{os.path.basename(self._channel.target)}_{epoch}", dst_dir_fd=self._data_folder)

    def _feed(self) -> None:
        with suppress(OSError):  # The container took its data folder away, so it wants no more epochs.
            for epoch in itertools.count():
                with suppress(BrokenPipeError), self._fifo.open("wb") as pipe:
                    self.opened = self.opened or not self._closing.is_set()
                    self._write_epoch(pipe, epoch)
                if self._closing.wait(_SECONDS_BETWEEN_EPOCHS):
                    return
                self._offer(epoch + 1)

    def _write_epoch(self, pipe: IO[bytes], epoch: int) -> None:
        with suppress(OSError, AttributeError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
        for part in itertools.chain.from_iterable(self._channel.share(self._host, epoch)):
            if self._closing.is_set():
                return
            try:
                self._write_part(pipe, part)
            except BrokenPipeError:
                raise
            except (OSError, EOFError, ValueError, isal_zlib.error, TraingateError) as error:
                # Said before the pipe closes, or the reader could take the cut for the end and exit 0.
                origin = part.uri if isinstance(part, StoredObject) else "a manifest line"
                self._fail(f"ClientError: could not stream {origin} to channel {self._channel.name}: {error}")
                self._closing.set()

    def _write_part(self, pipe: IO[bytes], part: StoredObject | bytes) -> None:
        with ExitStack() as stack:
            stream: IO[bytes]
            if isinstance(part, bytes):
                stream, seekable = BytesIO(part), True
            else:
                stream = stack.enter_context(self._storage.open(part.uri))
                seekable = bool(local_path(part.uri)) and not self._channel.gzipped
                if self._channel.gzipped:
                    stream = cast("IO[bytes]", stack.enter_context(igzip.IGzipFile(fileobj=stream)))
            if not self._channel.record_io:
                shutil.copyfileobj(stream, pipe, CHUNK_BYTES)
                return
            if not seekable:  # A record states its length first.
                spool = stack.enter_context(
                    tempfile.SpooledTemporaryFile(8 * CHUNK_BYTES, dir=str(self._private))
                )
                shutil.copyfileobj(stream, spool, CHUNK_BYTES)
                stream = spool
            write_record(pipe, stream)


def write_record(pipe: IO[bytes], payload: IO[bytes]) -> None:
    size = payload.seek(0, os.SEEK_END)
    if size > _MAX_RECORD_BYTES:
        raise ValueError("a RecordIO record holds less than 512 MiB")
    payload.seek(0)
    pipe.write(struct.pack("<II", RECORD_MAGIC, size))
    shutil.copyfileobj(payload, pipe, CHUNK_BYTES)
    pipe.write(bytes(-size % 4))
