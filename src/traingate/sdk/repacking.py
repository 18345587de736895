"""A model's inference code joins a copy of its archive. The user's own archive is only read."""

import os
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from isal import igzip, isal_zlib

from traingate.errors import UsageError
from traingate.jobs.client.promises import PromisedFiles, is_promised, promise
from traingate.jobs.names import Request, to_uri
from traingate.jobs.training.code import ARCHIVE_NAME, pack_code
from traingate.runner.storage import CHUNK_BYTES, Storage, local_path

SUBMIT_DIRECTORY = "SAGEMAKER_SUBMIT_DIRECTORY"
# Code that the SDK does not repack is downloaded by the image. This folder stands in for S3: a server
# that looks only in code/ does not find the code there, as it would not on the service.
_STAND_IN = ".traingate/"
_UNREADABLE = (FileNotFoundError, igzip.BadGzipFile, tarfile.TarError, EOFError, isal_zlib.error)


def promised_code(script: str, source_dir: str | None, dependencies: Sequence[str]) -> str:
    """Return the URI of the sourcedir.tar.gz that the SDK would upload."""
    if source_dir and _is_packed(source_dir):
        return source_dir
    source = _checked_source(script, source_dir)
    beside = [Path(path).absolute() for path in dependencies]
    return promise(ARCHIVE_NAME, lambda path, _: pack_code(path, source, beside))


def promised_repack(script: str, source_dir: str | None, dependencies: Sequence[str], s3_client: Any) -> str:
    """Return a URI that, with a model's after it, names that model with the code under code/."""
    libraries, storage = [Path(path).absolute() for path in dependencies], Storage(s3_client)
    if not source_dir:
        source = to_uri(script)
    else:
        source = source_dir if _is_packed(source_dir) else to_uri(_checked_source(script, source_dir))

    def write(path: Path, model: str) -> None:
        # As in the SDK, a folder replaces code/, and a script that is not on disk may be in there already.
        replaces_all = bool(source_dir) and not _is_packed(source)
        with _writing(path) as archive, closing(PromisedFiles()) as files:
            added: set[str] = set()
            if source_dir:
                added |= _copy(storage, files.written(source), archive, "code/")
            elif storage.exists(source):
                added |= _add(Path(source.removeprefix("file://")), archive, "code/")
            for library in libraries:
                added |= _add(
                    library, archive, f"code/lib/{library.name}/" if library.is_dir() else "code/lib/"
                )
            added |= _copy(
                storage,
                model,
                archive,
                skip=lambda name: name in added or (replaces_all and name.startswith("code/")),
            )
        if not source_dir and f"code/{Path(script).name}" not in added:
            _checked_source(script, None)

    return promise("model.tar.gz", write) + "#"


def with_local_code(container: Request, s3_client: Any) -> Request:
    """Bring into the model the code that a container's definition asks the image to fetch from this machine."""
    code = container.get("Environment", {}).get(SUBMIT_DIRECTORY)
    if not isinstance(code, str) or not (is_promised(code) or local_path(code)):
        return container
    changed = dict(container)
    model = changed.get("ModelDataUrl") or changed.pop("ModelDataSource", {}).get("S3DataSource", {}).get(
        "S3Uri", ""
    )

    def write(path: Path, model: str) -> None:
        storage, packed = Storage(s3_client), path.with_name(ARCHIVE_NAME)
        with _writing(path) as archive, closing(PromisedFiles()) as files:
            if _is_packed(code):
                storage.download(files.written(code), packed)
            else:
                pack_code(packed, Path(code.removeprefix("file://")))
            if model:
                _copy(storage, model, archive)
            _add(packed, archive, _STAND_IN)

    return {
        **changed,
        "ModelDataUrl": f"{promise('model.tar.gz', write)}#{model}",
        "Environment": {
            **container["Environment"],
            SUBMIT_DIRECTORY: f"/opt/ml/model/{_STAND_IN}{ARCHIVE_NAME}",
        },
    }


def _is_packed(location: str) -> bool:
    return str(location).startswith("s3://") or str(location).endswith((".tar.gz", ".tgz"))


def _checked_source(script: str, source_dir: str | None) -> Path:
    folder = Path(str(source_dir or "").removeprefix("file://")).absolute()
    if not (folder / script).is_file():
        raise UsageError(
            f"The script {folder / script} does not exist.",
            "Correct entry_point; with a source_dir, it is a path within that folder.",
        )
    return folder if source_dir else folder / script


@contextmanager
def _writing(path: Path) -> Iterator[tarfile.TarFile]:
    with (
        igzip.open(path, "wb", compresslevel=1) as stream,
        tarfile.TarFile(fileobj=stream, mode="w", copybufsize=CHUNK_BYTES) as archive,
    ):
        yield archive


def _copy(
    storage: Storage,
    location: str,
    target: tarfile.TarFile,
    prefix: str = "",
    skip: Callable[[str], bool] = lambda _: False,
) -> set[str]:
    """Copy an archive's members, links too, for the endpoint to judge; or a folder's files. Return the names."""
    uri, names = to_uri(location), set()
    if (folder := local_path(uri)) and folder.is_dir():
        return _add(folder, target, prefix, skip)
    try:
        with (
            storage.open(uri) as stream,
            igzip.open(stream) as plain,
            tarfile.open(fileobj=plain, mode="r|") as source,
        ):
            for member in source:
                if not skip(name := str(PurePosixPath(member.name.lstrip("/")))):
                    names.add(prefix + name)
                    content = source.extractfile(member) if member.isfile() else None
                    # The SDK's repacking, too, drops a leading slash.
                    member.name, member.pax_headers = prefix + name, {}
                    target.addfile(member, content)
            while plain.read(CHUNK_BYTES):  # The checksum is at the end.
                pass
    except _UNREADABLE as error:
        raise UsageError(
            f"{uri} cannot be repacked with the code: {getattr(error, 'strerror', None) or error}.",
            "Name a whole .tar.gz archive, or a folder.",
        ) from error
    return names


def _add(
    source: Path, archive: tarfile.TarFile, prefix: str, skip: Callable[[str], bool] = lambda _: False
) -> set[str]:
    """Links in the user's folder are followed, as they would be by an upload."""
    if not source.exists():
        raise UsageError(f"The code at {source} does not exist.", "Correct the path.")
    files = [stored for stored in Storage().list(f"file://{source}") if not skip(stored.key)]
    for stored in files:
        with open(stored.uri.removeprefix("file://"), "rb") as content:
            member, status = tarfile.TarInfo(prefix + stored.key), os.fstat(content.fileno())
            member.size, member.mtime = status.st_size, int(status.st_mtime)
            member.mode = status.st_mode & 0o777 | 0o644
            archive.addfile(member, content)
    return {prefix + stored.key for stored in files}
