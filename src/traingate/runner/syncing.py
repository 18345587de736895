"""Keep a container's folder copied to storage, such as checkpoints or a processing job's output."""

import os
import stat
from pathlib import Path

from traingate.runner.storage import (
    Storage,
    StoredObject,
    download_all,
    join,
    local_path,
    make_shared_folder,
    open_regular_file,
    refuse_too_deep,
)

_Version = tuple[int, int, int]


def link_above(uri: str, key: str) -> Path | None:
    """The link in a local folder through which a change to `key` would reach some other place."""
    if path := local_path(uri):
        for part in key.split("/")[:-1]:
            path /= part
            if path.is_symlink():
                return path
    return None


def link_notice(link: Path) -> str:
    return f"The job changed files under the link {link}, so the link is gone. What it led to is untouched."


class SyncedFolder:
    def __init__(self, folder: Path, uri: str, storage: Storage, restored: list[StoredObject]) -> None:
        self._uri, self._storage = uri, storage
        download_all(storage, restored, make_shared_folder(folder))
        # Held open, so that a link which the container puts in its place is never followed.
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        self.removed_links: list[Path] = []
        self._stored: dict[str, _Version] = {}
        if restored:
            self._stored = self._scan(upload=False)

    def sync(self) -> None:
        """Upload what changed, and delete what this host deleted."""
        links = None
        while links != len(self.removed_links):  # What lay behind a link is uploaded by the next round.
            links = len(self.removed_links)
            present = self._scan(upload=True)
            for key in self._stored.keys() - present.keys():
                self._delete(key)

    def _delete(self, key: str) -> None:
        self._make_way(key)
        self._storage.delete(join(self._uri, key))
        self._stored.pop(key, None)

    def _clear_replaced(self, key: str) -> None:
        """The job may put a file where it had a folder, or the reverse. Only what it deleted is removed."""
        if key in self._stored or not (root := local_path(self._uri)):
            return
        for above in map(str, Path(key).parents):
            if above in self._stored:
                self._delete(above)
        if (root / key).is_dir() and not (root / key).is_symlink():
            for below in [each for each in self._stored if each.startswith(f"{key}/")]:
                if below in self._stored:  # It goes with any link that it lay behind.
                    self._delete(below)
            for folder, _, _ in os.walk(root / key, topdown=False):
                os.rmdir(folder)

    def _make_way(self, key: str) -> None:
        """Nothing is written or deleted through a link. A folder of the job's own files takes its place."""
        if (link := link_above(self._uri, key)) and (root := local_path(self._uri)):
            link.unlink()
            self.removed_links.append(link)
            behind = f"{link.relative_to(root)}/"
            self._stored = {key: seen for key, seen in self._stored.items() if not key.startswith(behind)}

    def _scan(self, *, upload: bool) -> dict[str, _Version]:
        present = {}
        for parent, _, names, descriptor in os.fwalk(dir_fd=self._descriptor, onerror=_raise):
            refuse_too_deep(parent.removeprefix("./"), f"The job's folder for {self._uri}")
            for name in names:
                key = os.path.normpath(os.path.join(parent, name))
                status = os.lstat(name, dir_fd=descriptor)
                if not stat.S_ISREG(status.st_mode):
                    continue
                present[key] = (status.st_ino, status.st_size, status.st_mtime_ns)
                changed = upload and present[key] != self._stored.get(key)
                if changed and (stream := open_regular_file(name, descriptor)):
                    with stream:
                        self._make_way(key)
                        self._clear_replaced(key)
                        self._storage.upload(stream, join(self._uri, key))
                    self._stored[key] = present[key]
        return present

    def close(self) -> None:
        os.close(self._descriptor)


def _raise(error: OSError) -> None:
    """A folder that cannot be listed must not read as emptied, or its stored files would be deleted."""
    raise error
