"""Look inside any image: its files, without running it, and what its Python has installed."""

import base64
import functools
import json
import posixpath
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

from packaging.utils import canonicalize_name

from traingate.engine.client import connect, docker_errors
from traingate.engine.containers import (
    CannotStartError,
    Completed,
    create_container,
    removed_afterwards,
    run_once,
)
from traingate.engine.workspace import Workspace
from traingate.errors import UndecidedError
from traingate.images.identity import Image, resolve_image

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TENSORFLOW_DISTRIBUTIONS = (
    "tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-cpu-aws", "tf-nightly", "tf-nightly-cpu",
)  # fmt: skip
_GO_DIRECTORY = 1 << 31
_NOT_A_PATH = ("not a directory", "too many links", "too many levels", "file name too long")


@dataclass(frozen=True)
class FileStatus:
    path: str
    """Where the file really is, once a link has been followed."""
    mode: int
    """The permission bits."""
    size: int
    is_folder: bool


class ImageFiles:
    """An image's files, read through a container that never starts. Use it in a `with` block."""

    def __init__(self, image: Image | str) -> None:
        self.image = resolve_image(image) if isinstance(image, str) else image

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            workspace = cleanup.enter_context(Workspace())
            config = {"Entrypoint": ["never-started"], "Cmd": [], "WorkingDir": "/"}
            self._container = create_container(workspace, self.image.id, config=config)
            cleanup.enter_context(removed_afterwards(self._container))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def stat(self, path: str) -> FileStatus | None:
        """Follow links. Return None if nothing is there."""
        with self._archive("HEAD", path) as response:
            if response is None:
                return None
            found = json.loads(base64.b64decode(response.headers["X-Docker-Container-Path-Stat"]))
        if found["linkTarget"] and found["linkTarget"] != path:
            return self.stat(found["linkTarget"])
        return FileStatus(path, found["mode"] & 0o777, found["size"], bool(found["mode"] & _GO_DIRECTORY))

    def read(self, path: str, limit: int = 2**20) -> bytes | None:
        """Return a file's first `limit` bytes, or None if it is not a file."""
        status = self.stat(path)
        if status is None or status.is_folder:
            return None
        with (
            self._archive("GET", status.path) as response,
            tarfile.open(fileobj=response.raw, mode="r|") as tar,
        ):
            stream = tar.extractfile(next(iter(tar)))
            return stream.read(limit) if stream else None

    def walk(self, folder: str, limit: int = 1000) -> list[tarfile.TarInfo]:
        """Return the first `limit` entries at any depth under a folder, named relative to it."""
        status = self.stat(folder)
        if status is None or not status.is_folder:
            return []
        entries: list[tarfile.TarInfo] = []
        inside = posixpath.join(status.path, ".")
        with self._archive("GET", inside) as response, tarfile.open(fileobj=response.raw, mode="r|") as tar:
            for member in tar:
                member.name = posixpath.normpath(member.name.lstrip("/"))
                if member.name != ".":
                    entries.append(member)
                if len(entries) >= limit:
                    break
        return entries

    def which(self, program: str) -> FileStatus | None:
        """Return the first executable file of that name on the image's PATH."""
        for folder in self.image.environment.get("PATH", DEFAULT_PATH).split(":"):
            path = posixpath.join("/", self.image.config.get("WorkingDir") or "", folder, program)
            status = self.stat(path)
            if status and not status.is_folder and status.mode & 0o111:
                return status
        return None

    @contextmanager
    def _archive(self, method: str, path: str) -> Iterator[Any]:
        """docker-py has no call that only stats, or that can stop reading part-way."""
        docker = connect()
        url = f"{docker.base_url}/v{docker.api_version}/containers/{self._container}/archive"
        ask = functools.partial(
            docker.request,
            url=url,
            params={"path": path},
            headers={"Accept-Encoding": "identity"},
            stream=True,
            timeout=docker.timeout,
        )
        with docker_errors(f"read {path} from {self.image.reference}"), ask(method) as response:
            missing = response.status_code == 404
            if not response.ok and not missing:
                with ask("GET") as explained:  # An answer to HEAD carries no reason.
                    missing = not explained.ok and any(why in explained.text for why in _NOT_A_PATH)
            if not missing:
                response.raise_for_status()
            yield None if missing else response


@dataclass(frozen=True)
class PythonInstallation:
    command: str
    version: str
    """Such as 3.11.2."""
    distributions: Mapping[str, str]
    """Versions by normalised name."""

    @property
    def tensorflow_version(self) -> str | None:
        versions = (self.distributions.get(name) for name in TENSORFLOW_DISTRIBUTIONS)
        return next(filter(None, versions), None)

    @property
    def py_version(self) -> str:
        """As the SageMaker SDK writes it, such as py311."""
        return "py" + "".join(self.version.split(".")[:2])


# This reads the metadata's headers itself, since it must also run where importlib.metadata does not exist.
_MARK = "traingate-python:"
_DESCRIBE_PYTHON = f"""
import io, json, os, sys
found = []
readable = lambda path: os.access(path, os.R_OK)
for folder in filter(readable, filter(os.path.isdir, sys.path)):
    for name in sorted(os.listdir(folder)):
        if not name.endswith((".dist-info", ".egg-info", "EGG-INFO")):
            continue
        path = os.path.join(folder, name)
        for file in filter(readable, filter(os.path.isfile, [path + "/METADATA", path + "/PKG-INFO", path])):
            with io.open(file, encoding="utf-8", errors="replace") as lines:
                headers = dict(reversed([line.strip().partition(": ")[::2] for line in lines]))
            found.append([headers.get("Name"), headers.get("Version")])
print("\\n{_MARK}" + json.dumps(["%d.%d.%d" % sys.version_info[:3], found]))
"""


def python_installation(image: Image | str) -> PythonInstallation | None:
    """Ask the Python on the image's PATH, importing no package. Return None if it has none that runs."""
    return _python_installation((resolve_image(image) if isinstance(image, str) else image).id)


@functools.cache
def _python_installation(image_id: str) -> PythonInstallation | None:
    for command in ("python3", "python"):
        done = _run_as_own_user_or_root(image_id, [command, "-c", _DESCRIBE_PYTHON])
        if done.timed_out or done.exit_code > 128:  # Killed, which says nothing of what the image holds.
            raise UndecidedError(f"The image's {command} did not answer.", "Run it by hand to see why.")
        _, mark, answer = done.stdout.rpartition(_MARK)
        if mark:
            version, found = json.loads(answer.splitlines()[0])
            # The first on sys.path is the one that Python imports.
            versions = {
                str(canonicalize_name(name)): number for name, number in found[::-1] if name and number
            }
            return PythonInstallation(command, version, dict(sorted(versions.items())))
    return None


def _run_as_own_user_or_root(image_id: str, command: list[str]) -> Completed:
    try:
        return run_once(image_id, command, timeout=120)
    except CannotStartError:  # The image's USER does not exist.
        return run_once(image_id, command, timeout=120, user="0")
