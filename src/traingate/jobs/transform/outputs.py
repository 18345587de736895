"""Each input object's .out: where it goes, and what becomes of an earlier one."""

import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from traingate.daemon.workspace import Workspace
from traingate.errors import UsageError
from traingate.files import names_aside, replacing, set_aside
from traingate.runner.overlap import Destinations
from traingate.runner.storage import Storage, StoredObject, join, local_path, note_partials

_MAX_NAME_BYTES = 255
_ELSEWHERE = "Rename one of them, or send the results to another folder."


class Outputs:
    def __init__(self, location: str, sources: Sequence[StoredObject], storage: Storage) -> None:
        storage.require_writable(location, "TransformOutput.S3OutputPath")
        self._folder = local_path(location)
        self._location = f"file://{self._folder}" if self._folder else location
        self._sources, self._storage = sources, storage
        self._written: set[StoredObject] = set()
        self._new_folders: set[Path] = set()

    def uri_of(self, source: StoredObject) -> str:
        return join(self._location, f"{source.key}.out")

    @property
    def written(self) -> tuple[str, ...]:
        return tuple(self.uri_of(source) for source in self._sources if source in self._written)

    def refuse_clashes(self) -> None:
        """Find out before any request that two results would share a name, or that one has no place."""
        owners: dict[str, StoredObject] = {}
        for source in self._sources:
            if (other := owners.setdefault(f"{source.key}.out", source)) != source:
                raise UsageError(
                    f"{other.uri} and {source.uri} would both give {source.key}.out.", _ELSEWHERE
                )
        if self._folder is None:
            return
        for parent in {parent for name in owners for parent in PurePosixPath(name).parents}:
            if str(parent) in owners:
                raise UsageError(f"{self._folder / parent} would be both a file and a folder.", _ELSEWHERE)
            self._storage.require_writable(f"file://{self._folder / parent}", "TransformOutput.S3OutputPath")
        for path in (self._folder / name for name in owners):
            if len(os.fsencode(path.name)) > _MAX_NAME_BYTES:
                raise UsageError(f"{path.name} is too long for a file's name.", "Shorten the input's name.")
            if path.is_dir():
                raise UsageError(f"{path} is a folder, where a result would go.", "Move it away.")

    def refuse_overlap(self, others: Iterable[tuple[str, str]], logs: Iterable[Path]) -> None:
        """`others` has an owner and a URI for all that the job reads besides the objects."""
        inputs = [*others, *(("TransformInput", source.uri) for source in self._sources)]
        # S3 has no links, so only an input's own name can be in the way, and the search stays linear.
        names = {uri for _, uri in inputs}
        destinations = Destinations()
        for uri in map(self.uri_of, self._sources):
            if self._folder or uri in names:
                destinations.add(uri, "the job's output")
        for log in logs:
            destinations.add(f"file://{log}", "the log")
        destinations.refuse_inputs(inputs)

    def note_destination(self, workspace: Workspace) -> None:
        note_partials(workspace, self._location)

    @contextmanager
    def writing(self, source: StoredObject, scratch: Path) -> Iterator[BinaryIO]:
        """The .out appears, whole, only if the block succeeds."""
        uri = self.uri_of(source)
        if path := local_path(uri):
            self._new_folders.update(itertools.takewhile(lambda folder: not folder.exists(), path.parents))
            with replacing(path) as stream:
                yield stream
        else:
            with tempfile.TemporaryFile(dir=scratch) as stream:
                yield stream
                stream.seek(0)
                self._storage.upload(stream, uri)
        self._written.add(source)

    def remove_empty_folders(self) -> None:
        """Only those that were made for a result that never came."""
        for folder in sorted(self._new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()

    def set_earlier_aside(self) -> list[str]:
        """Rename each .out that would pass for this job's and is not, and return the new names."""
        missing = [self.uri_of(source) for source in self._sources if source not in self._written]
        if self._folder:
            paths = (Path(uri.removeprefix("file://")) for uri in missing)
            return [str(set_aside(path)) for path in paths if os.path.lexists(path)]
        present = (
            {stored.uri for stored in self._storage.list(join(self._location, ""))} if missing else set()
        )
        taken, moved = present | {source.uri for source in self._sources}, []
        for uri in filter(present.__contains__, missing):
            moved.append(next(name for name in names_aside(uri) if name not in taken))
            with self._storage.open(uri) as earlier:
                self._storage.upload(earlier, moved[-1])
            self._storage.delete(uri)
        return moved
