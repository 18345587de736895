"""Whether this machine can run jobs. Each function says what it found, or raises the error that a job would meet."""

import io
import secrets
import shutil
import tarfile
from pathlib import Path

import traingate
from traingate.daemon.client import connect, unseen_files
from traingate.daemon.emulation import require_runnable
from traingate.daemon.idle import IDLE_MOUNT, idle_container
from traingate.daemon.leftovers import remove_leftovers
from traingate.daemon.variants import selinux
from traingate.daemon.variants.builders import uses_buildkit
from traingate.daemon.variants.platforms import wanted_platform
from traingate.daemon.variants.traits import require_docker, this_daemon
from traingate.daemon.workspace import Workspace, scratch_root
from traingate.errors import UndecidedError
from traingate.text import human_size

_LEAST_FREE_BYTES = 10**9


def require_fit_to_judge() -> None:
    """Raise what would otherwise make a sound image fail, or a broken one pass."""
    require_docker()
    mounts()
    require_runnable(wanted_platform())


def daemon() -> str:
    require_docker()
    found = this_daemon()
    return f"{found.name} on {found.platform}{', rootless' * found.rootless}"


def store() -> str:
    return this_daemon().store


def builder() -> str:
    return "BuildKit" if uses_buildkit() else "the legacy builder"


def platform() -> str:
    wanted = wanted_platform()
    require_runnable(wanted)
    return wanted if wanted == this_daemon().platform else f"{wanted}, emulated, so jobs are slow"


def mounts() -> str:
    """Jobs write to the scratch folder, and probes are read from this package."""
    if not selinux.is_enforced():
        return "SELinux does not confine containers here"
    if selinux.security_options([(scratch_root(), True), (Path(traingate.__file__).parent, False)]):
        return f"{selinux.SWITCH} lifts SELinux's confinement from traingate's containers"
    return "SELinux lets containers use traingate's folders; those of your data need a label too"


def scratch_space() -> str:
    root = scratch_root()
    free = shutil.disk_usage(root).free
    if free < _LEAST_FREE_BYTES:
        raise UndecidedError(
            f"Only {human_size(free)} is free in {root}.",
            "Free some space, or move it with TRAINGATE_SCRATCH.",
        )
    return f"{human_size(free)} free in {root}"


def shared_files() -> str:
    import docker.errors

    token = secrets.token_bytes(16)
    with Workspace() as workspace:
        (workspace.path / "token").write_bytes(token)
        with idle_container(workspace.path, workspace.labels) as container:
            try:
                packed = b"".join(connect().get_archive(container, f"{IDLE_MOUNT}/token")[0])
            except docker.errors.NotFound:
                raise unseen_files(f"it finds {workspace.path} empty") from None
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        seen = archive.extractfile("token")
        if seen is None or seen.read() != token:
            raise unseen_files(f"it finds other content in {workspace.path}")
    return "the daemon sees this machine's files"


def leftovers() -> str:
    count = sum(1 for _ in remove_leftovers(dry_run=True))
    if count:
        raise UndecidedError(
            f"Killed runs left {count} containers, networks, tags or files.", "Run `traingate clean`."
        )
    return "nothing left by killed runs"
