"""The programs that `docker run IMAGE train` starts, and those that they may go on to start."""

import posixpath

from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.container_paths import CODE_FOLDER
from traingate.images.files import ImageFiles
from traingate.images.start.trace import StartFault, Step, trace_start


@shared
def start_path(subject: Subject) -> list[Step]:
    """Empty if `train` cannot start."""
    try:
        return traced_start(subject)
    except StartFault:
        return []


@shared
def traced_start(subject: Subject) -> list[Step]:
    return trace_start(subject.image)


@shared
def launcher_text(subject: Subject) -> bytes:
    """The start path's files; and as the trace stops where it is not sure, what an ENTRYPOINT may go on to."""
    image, texts = subject.image, [step.head for step in start_path(subject)]
    if image.entrypoint:
        with ImageFiles(image) as files:
            train = files.which("train")
            for word in [*" ".join(image.entrypoint).split()[1:12], *([train.path] if train else [])]:
                path = posixpath.join("/", image.config.get("WorkingDir") or "", word)
                texts.append(files.read(path, 2**16) or b"")
    return b"\n".join(texts)


@shared
def baked_code(subject: Subject) -> list[str]:
    with ImageFiles(subject.image) as files:
        return [member.name for member in files.walk(CODE_FOLDER, limit=200) if not member.isdir()]
