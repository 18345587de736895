"""Submitted code travels as sourcedir.tar.gz, so an image must fetch and unpack it as it does on SageMaker."""

import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from traingate.container_paths import DATA_FOLDER
from traingate.errors import UsageError
from traingate.jobs.names import Request
from traingate.jobs.training.request import SUBMIT_DIRECTORY, channel_request, hyperparameter
from traingate.runner.storage import Storage, local_path

ARCHIVE_NAME = "sourcedir.tar.gz"
CHANNEL_ARCHIVE = f"{DATA_FOLDER}/code/{ARCHIVE_NAME}"
# Without isolation SageMaker has no code channel: the image downloads the archive. This stands in for S3.
STAND_IN_ARCHIVE = f"/opt/ml/input/code/{ARCHIVE_NAME}"


def pack_code(archive: Path, source: Path, dependencies: Sequence[Path] = ()) -> None:
    """Pack a script, or a folder's content, with each dependency beside it. Links are followed."""
    storage = Storage()
    with tarfile.open(archive, "w:gz", compresslevel=1, dereference=True) as tar:
        for path in (source, *dependencies):
            if not path.exists():
                raise UsageError(f"The code at {path} does not exist.", "Correct the path.")
            folder = "" if path is source or path.is_file() else f"{path.resolve().name}/"
            for stored in storage.list(f"file://{path}"):
                tar.add(stored.uri.removeprefix("file://"), folder + stored.key, filter=_readable_by_all)


def _readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(mode=member.mode & 0o777 | 0o644, uid=0, gid=0, uname="", gname="", deep=False)


def stage_code(request: Mapping[str, Any], folder: Path, storage: Storage) -> tuple[Request, Path | None]:
    """Return the request as the containers should see it, and the archive, which is a channel if it is isolated."""
    staged = dict(request)
    uri = hyperparameter(request, SUBMIT_DIRECTORY) or ""
    isolated = request.get("EnableNetworkIsolation")
    source = local_path(uri)
    archive = folder / ARCHIVE_NAME
    if source is not None and not source.name.endswith((".tar.gz", ".tgz")):
        pack_code(archive, source)
    elif source is not None and not source.is_file():
        raise UsageError(f"The code at {source} does not exist.", "Correct the path.")
    elif source is not None or (uri.startswith("s3://") and not isolated):
        storage.download(uri, archive)
    else:
        # A path inside the container, or an S3 object that an isolated job cannot reach on SageMaker either.
        return staged, None
    place = CHANNEL_ARCHIVE if isolated else STAND_IN_ARCHIVE
    was_json = request["HyperParameters"][SUBMIT_DIRECTORY] != uri
    staged["HyperParameters"] = {
        **request["HyperParameters"],
        SUBMIT_DIRECTORY: json.dumps(place) if was_json else place,
    }
    if not isolated:
        return staged, archive
    channel = {**channel_request("code", f"file://{archive}"), "InputMode": "File"}
    staged["InputDataConfig"] = [*request.get("InputDataConfig", ()), channel]
    return staged, archive
