"""A job's input channels: what each holds, and which part of it goes to which host."""

import os
import random
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from traingate.errors import UsageError
from traingate.runner.manifests import Sample, read_manifest
from traingate.runner.storage import Storage, StoredObject, local_path

MAX_BYTES_COPIED_TO_WATCH = 4 * 2**30
_LEAST_BYTES_PER_FILE = 32 * 1024  # Making a file takes about as long as copying this much.


@dataclass(frozen=True, kw_only=True)
class Channel:
    name: str
    target: str
    """Its folder in the container. In Pipe mode, the FIFOs are this path with _0, _1 and so on added."""
    mode: str
    """File, FastFile or Pipe."""
    uri: str
    is_manifest: bool
    samples: Sequence[Sample]
    receivers: Sequence[str]
    """The names of the hosts that have this channel."""
    sharded: bool = False
    record_io: bool = False
    gzipped: bool = False
    shuffle_seed: int | None = None

    def share(self, host: str, epoch: int = 0) -> list[Sample]:
        samples = list(self.samples)
        if self.shuffle_seed is not None:
            random.Random(f"{self.shuffle_seed}/{epoch}").shuffle(samples)
        return samples[self.receivers.index(host) :: len(self.receivers)] if self.sharded else samples

    def objects(self, host: str) -> list[StoredObject]:
        return [part for sample in self.share(host) for part in sample if isinstance(part, StoredObject)]

    def uris(self) -> Iterator[str]:
        """Everything that the channel is read from."""
        if self.is_manifest:
            yield self.uri
        yield from (part.uri for sample in self.samples for part in sample if isinstance(part, StoredObject))

    def cost_of_copies(self) -> int:
        """In bytes, for a local channel that every host gets whole."""
        paths = (stored.uri.removeprefix("file://") for stored in self.objects(self.receivers[0]))
        return len(self.receivers) * sum(max(os.path.getsize(path), _LEAST_BYTES_PER_FILE) for path in paths)

    def mountable_folder(self) -> Path | None:
        """The user's own folder, if a read-only mount of it looks the same as a copy would."""
        folder = local_path(self.uri)
        if self.mode != "FastFile" or self.sharded or folder is None or not folder.is_dir():
            return None
        for parent, folders, files in os.walk(folder):
            for name in (".", *folders, *files):
                mode = os.lstat(os.path.join(parent, name)).st_mode
                needed = 0o555 if stat.S_ISDIR(mode) else 0o444
                if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)) or mode & needed != needed:
                    return None
        return folder


def list_samples(storage: Storage, uri: str, field: str, *, is_manifest: bool) -> list[Sample]:
    """`field` is what a refusal calls this input."""
    require_present(uri, field)
    if is_manifest:
        return read_manifest(storage, uri)
    objects = storage.list(uri)
    if local_path(uri) is None and not objects:
        raise UsageError(f"{field}: there are no objects under {uri}.", "Check the bucket and the prefix.")
    return [(stored,) for stored in objects]


def require_present(uri: str, field: str) -> None:
    path = local_path(uri)
    if path is not None and (uri == "file://" or not path.exists()):
        raise UsageError(f"{field}: {uri} does not exist.", "Give the folder or file that holds the data.")


def folders_to_mount(channels: Sequence[Channel], watched: bool, scratch: Path) -> dict[str, Path]:
    """The FastFile channels that are given the user's own folder, and so cannot be watched.

    There, any program's read would pass for the job's. A watched job gets a copy if that is cheap enough.
    """
    room = min(MAX_BYTES_COPIED_TO_WATCH, shutil.disk_usage(scratch).free // 2)
    mounted = {}
    for channel in channels:
        if folder := channel.mountable_folder():
            if watched and (cost := channel.cost_of_copies()) <= room:
                room -= cost
            else:
                mounted[channel.name] = folder
    return mounted
