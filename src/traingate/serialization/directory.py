"""A folder as text, so that it can live in a source file or a JSON document."""

from __future__ import annotations

import base64
import io
import os
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from traingate.serialization.extraction import ExtractionError, Limits, extract_tar

__all__ = ["deserialize_directory", "serialize_directory"]


def serialize_directory(path: str | os.PathLike[str]) -> str:
    """Return base64 of a tar whose top entry is the folder's name.

    The same names, contents and execute bits give the same text, whatever the times and owners.
    """
    folder = Path(os.path.abspath(path))
    if not folder.is_dir():
        raise NotADirectoryError(f"{path} is not a folder.")
    buffer = io.BytesIO()
    write_tar(folder, buffer, top=folder.name)
    return base64.b64encode(buffer.getbuffer()).decode("ascii")


def deserialize_directory(
    text: str | bytes, output_directory: str | os.PathLike[str], *, limits: Limits | None = None
) -> Path:
    """Restore the folder inside `output_directory`, and return its path.

    Line breaks in the text are ignored. A folder of that name with other content is never overwritten.
    """
    try:
        data = base64.b64decode(text[:0].join(text.split()), validate=True)  # type: ignore[arg-type]
    except ValueError as error:
        raise ValueError(f"The text is not base64 ({error}); pass all of serialize_directory's.") from error
    output = Path(output_directory)
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".traingate-", dir=output) as staging:
        extract_tar(io.BytesIO(data), staging, limits=limits or Limits())
        entries = list(Path(staging).iterdir())
        if len(entries) != 1 or entries[0].is_symlink() or not entries[0].is_dir():
            raise ExtractionError("The tar does not hold exactly one folder, as serialize_directory's does.")
        restored, target = entries[0], output / entries[0].name
        try:
            text = serialize_directory(restored)
        except ValueError as error:  # A link to the staging folder would, once moved, lead out.
            raise ExtractionError(str(error)) from error
        is_folder = target.is_dir() and not target.is_symlink()
        if not os.path.lexists(target) or (is_folder and not any(target.iterdir())):
            restored.replace(target)
        elif not is_folder or serialize_directory(target) != text:
            raise FileExistsError(f"{target} exists with other content; remove it or restore elsewhere.")
    return target


def write_tar(folder: Path, stream: IO[bytes], *, top: str = "") -> None:
    """Write the folder's content under the name `top`, in sorted order and with no times or owners."""
    root = folder.resolve()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8") as archive:
        for path in [root, *sorted(_walk(root))]:
            name = Path(top, path.relative_to(root)).as_posix()
            if name == ".":
                continue
            member = tarfile.TarInfo(name)
            if path.is_symlink():
                member.type, member.linkname = tarfile.SYMTYPE, _inner_target(path, root)
                archive.addfile(member)
            elif path.is_dir():
                member.type, member.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(member)
            elif path.is_file():
                status = path.stat()
                member.size, member.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
                with path.open("rb") as content:
                    archive.addfile(member, content)
            else:
                raise ValueError(f"{path} is a device, a pipe or a socket, which cannot be stored.")


def _walk(folder: Path) -> list[Path]:
    """Unlike rglob and os.walk, fail on a folder that cannot be read."""
    found = list(folder.iterdir())
    for path in found:
        if path.is_dir() and not path.is_symlink():
            found.extend(path.iterdir())
    return found


def _inner_target(link: Path, root: Path) -> str:
    target, reached = os.readlink(link), Path(os.path.realpath(link))
    if os.path.isabs(target) or (reached != root and root not in reached.parents):
        raise ValueError(
            f"The link {link.relative_to(root)} (to {target}) is absolute or leads outside the folder; "
            "put a copy in its place."
        )
    return target
