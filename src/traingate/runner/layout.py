"""One host's files, as folders on this machine."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path, PurePosixPath

from traingate.daemon.containers import Mount
from traingate.runner.channels import Channel
from traingate.runner.pipes import PipeFeeder
from traingate.runner.spec import HostSpec, RunSpec, Synced
from traingate.runner.storage import clone_file, download_all, join, make_shared_folder, open_regular_file
from traingate.runner.syncing import SyncedFolder
from traingate.runner.watching import ChannelWatch

_LOOPBACK_NAMES = "127.0.0.1\tlocalhost\n::1\tip6-localhost ip6-loopback\n"


class HostLayout:
    def __init__(
        self, spec: RunSpec, host: HostSpec, root: Path, raise_if_aborted: Callable[[], None]
    ) -> None:
        self._raise_if_aborted = raise_if_aborted
        self._spec, self._host, self._root = spec, host, make_shared_folder(root)
        self.mounts = [Mount(source, target) for target, source in spec.read_only.items()]
        self.synced: list[tuple[Synced, SyncedFolder]] = []
        for target in spec.folders:
            self._folder(target)

    def place(self, target: str | PurePosixPath) -> Path | None:
        """Where a path of the container lies here; None outside its own folders, or behind a link."""
        path = PurePosixPath(target)
        for mount in self.mounts:
            if mount.writable and path.is_relative_to(mount.target):
                parts = path.relative_to(mount.target).parts
                above = (mount.source.joinpath(*parts[:depth]) for depth in range(1, len(parts)))
                return None if any(map(Path.is_symlink, above)) else mount.source.joinpath(*parts)
        return None

    def read(self, target: str, limit: int) -> bytes | None:
        """The start of a regular file that the container wrote."""
        path = self.place(target)
        if path is None or (stream := open_regular_file(path)) is None:
            return None
        with stream:
            return stream.read(limit)

    def _folder(self, target: str | PurePosixPath) -> Path:
        """Return the writable folder that the container sees at `target`, mounting one if need be."""
        if place := self.place(target):
            return make_shared_folder(place)
        path = PurePosixPath(target)
        source = make_shared_folder(self._root / f"{len(self.mounts)}-{path.name[:100]}")
        self.mounts.append(Mount(source, str(path), writable=True))
        return source

    def fill(self, cleanup: ExitStack, fail: Callable[[str], None], watch: ChannelWatch | None) -> None:
        """Put in everything that is there before the container starts."""
        for target, content in self._host.files.items():
            path = PurePosixPath(target)
            _write_shared(self._folder(path.parent) / path.name, content)
        for channel in self._spec.channels:
            if self._host.name in channel.receivers:
                self._add_channel(channel, cleanup, fail, watch)
        for synced in self._spec.synced:
            self.synced.append((synced, cleanup.enter_context(closing(self._synced_folder(synced)))))
        if len(self._spec.hosts) > 1:
            _write_shared(self._root / "hosts", _LOOPBACK_NAMES)
            self.mounts.append(Mount(self._root / "hosts", "/etc/hosts", writable=True))

    def _add_channel(
        self, channel: Channel, cleanup: ExitStack, fail: Callable[[str], None], watch: ChannelWatch | None
    ) -> None:
        name, storage = self._host.name, self._spec.storage
        if channel.mode == "Pipe":
            beside = self._folder(PurePosixPath(channel.target).parent)
            feeder = PipeFeeder(channel, name, beside, self._root, storage, fail)
            cleanup.enter_context(closing(feeder))
            if watch:
                watch.add_pipe(channel.name, lambda: feeder.opened)
            return
        folder = self._folder(channel.target)
        own_folder = self._spec.mounted_channels.get(channel.name)
        if own_folder is None:
            objects = channel.objects(name)
            download_all(storage, objects, folder, self._raise_if_aborted)
            if watch:
                watch.add_files(channel.name, folder, (stored.key for stored in objects))
        if channel.mode == "FastFile":
            self.mounts.append(Mount(own_folder or folder, channel.target))

    def _synced_folder(self, synced: Synced) -> SyncedFolder:
        storage, restore = self._spec.storage, synced.restore
        restored = (
            [each for each in storage.list(join(synced.uri, "")) if restore(each.uri)] if restore else []
        )
        return SyncedFolder(self._folder(synced.target), synced.uri, storage, restored)

    def discard_channels(self) -> None:
        """Give back the room of the copies early. What stays goes with the rest of the host's files."""
        for channel in self._spec.channels:
            if channel.mode != "Pipe" and (copy := self.place(channel.target)):
                with suppress(OSError, RecursionError):
                    shutil.rmtree(copy)

    def keep_resolving(self, peer: str, address: str) -> None:
        """Docker forgets a container's name when it exits. A peer that has yet to look it up would hang."""
        with (self._root / "hosts").open("a") as hosts:
            hosts.write(f"{address}\t{peer}\n")


def _write_shared(path: Path, content: str | Path) -> None:
    clone_file(content, path) if isinstance(content, Path) else path.write_text(content)
    path.chmod(0o644)
