"""Deliver /opt/ml/model and /opt/ml/output/data to where the request says."""

import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal

from traingate.daemon.workspace import Workspace
from traingate.files import partial_name, replacing, set_aside
from traingate.jobs.result import ArchiveName, Clash, Status
from traingate.jobs.training.places import output_uri
from traingate.runner.packing import MergedTree, merge_folders, write_archive
from traingate.runner.storage import CHUNK_BYTES, Storage, clone_file, join, local_path, note_partials

Fate = Literal["replace", "set aside", "keep"]
"""What becomes of an earlier result that is in this job's way."""


@dataclass
class Delivery:
    uri: str
    saved: bool = False
    clashes: list[Clash] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def path(self) -> Path | None:
        return local_path(self.uri) if self.saved else None


def fate_of_earlier_model(status: Status, *, doubtful: bool = False) -> Fate:
    """Only a job that ran to its end may replace a model. A stopped one's is still the result, as on AWS."""
    if status == "Failed":
        return "keep"
    return "replace" if status == "Completed" and not doubtful else "set aside"


def note_destinations(request: Mapping[str, Any], workspace: Workspace) -> None:
    note_partials(workspace, request["OutputDataConfig"]["S3OutputPath"], nested=False)
    for section, key in (("CheckpointConfig", "S3Uri"), ("TensorBoardOutputConfig", "S3OutputPath")):
        note_partials(workspace, request.get(section, {}).get(key, ""))


@dataclass
class OutputWriter:
    request: Mapping[str, Any]
    storage: Storage
    scratch: Path
    raise_if_aborted: Callable[[], None]

    def deliver(self, kind: ArchiveName, folders: Mapping[str, Path], earlier: Fate = "replace") -> Delivery:
        tree = merge_folders(folders, f"The job's {kind} folder")
        packed = self.request["OutputDataConfig"].get("CompressionType") != "NONE"
        delivery = Delivery(output_uri(self.request, kind), saved=not tree.empty)
        delivery.clashes = [Clash(kind, name, tuple(hosts)) for name, hosts in tree.clashes.items()]
        links = "which hosting may refuse to unpack" if packed else "which are left out"
        delivery.warnings = tree.warnings(f"The {kind} folder", links=links)
        path = self._make_room(delivery, earlier)
        if tree.empty:
            return delivery
        if path is None:
            self._upload(tree, delivery.uri, packed)
        elif packed:
            with _taking_the_place(path, delivery, earlier) as stream:
                write_archive(tree, stream, self.raise_if_aborted)
        else:
            self._copy_out(tree, path, delivery)
        return delivery

    def fetch(self, kind: ArchiveName, archive: str, earlier: Fate) -> Delivery:
        """Deliver to a local folder what the service packed. It names an archive even if it made none."""
        delivery = Delivery(output_uri(self.request, kind), saved=self.storage.exists(archive))
        if (path := self._make_room(delivery, earlier)) and delivery.saved:
            with self.storage.open(archive) as source, _taking_the_place(path, delivery, earlier) as stream:
                shutil.copyfileobj(source, stream, CHUNK_BYTES)
        return delivery

    def _make_room(self, delivery: Delivery, earlier: Fate) -> Path | None:
        """Settle where this job's result goes, and return that path if it is local."""
        path = local_path(delivery.uri)
        if path is None:  # S3 cannot rename, so there the earlier model always keeps its name.
            step_aside = earlier != "replace" and delivery.saved and self.storage.exists(delivery.uri)
        else:
            step_aside = earlier == "keep" and delivery.saved and path.exists()
            if earlier != "keep" and not delivery.saved and path.exists():
                _set_aside(path, delivery)  # Left in place, it would pass for this job's.
        if step_aside:
            ending = "failed" if earlier == "keep" else "unfinished"
            delivery.uri = output_uri(self.request, f"model.{ending}")
            place = local_path(delivery.uri) or delivery.uri
            delivery.warnings.append(
                f"The earlier model is untouched; what this {ending} job saved is in {place}."
            )
        return local_path(delivery.uri)

    def _upload(self, tree: MergedTree, uri: str, packed: bool) -> None:
        if packed:
            with tempfile.TemporaryFile(dir=self.scratch) as stream:
                write_archive(tree, stream, self.raise_if_aborted)
                stream.seek(0)
                self.storage.upload(stream, uri)
            return
        for name, entry in tree.entries.items():
            if stat.S_ISREG(entry.mode):
                self.raise_if_aborted()
                with open(entry.path, "rb") as file:
                    self.storage.upload(file, join(uri, name))

    def _copy_out(self, tree: MergedTree, target: Path, delivery: Delivery) -> None:
        partial = target.with_name(partial_name(self.scratch.name))
        partial.mkdir(parents=True)
        try:
            for name, entry in tree.entries.items():
                self.raise_if_aborted()
                if stat.S_ISDIR(entry.mode):
                    (partial / name).mkdir()
                elif stat.S_ISREG(entry.mode):
                    clone_file(Path(entry.path), partial / name)
            if target.exists():
                _set_aside(target, delivery)
            partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def _taking_the_place(path: Path, delivery: Delivery, earlier: Fate) -> Iterator[BinaryIO]:
    with replacing(path) as stream:
        yield stream
        stream.flush()  # A full disk must show before the earlier model is moved.
        if earlier == "set aside" and path.exists():
            _set_aside(path, delivery)


def _set_aside(path: Path, delivery: Delivery) -> None:
    aside = set_aside(path)
    delivery.warnings.append(f"The earlier {path.name} is not this job's, and is now {aside}.")
