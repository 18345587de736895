"""Tell, without running anything, whether an image has a `serve` of its own."""

import posixpath
import re
from dataclasses import dataclass, field
from itertools import takewhile

from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.serve_file import ServeFile, find_serve_file
from traingate.checks.evidence.start import start_path
from traingate.images.files import ImageFiles
from traingate.images.identity import Image
from traingate.images.start import elf
from traingate.images.start.trace import Step
from traingate.images.start.wrappers import shell_text, without_comments

_TEXT_BYTES = 2**16
_MAX_FILES = 8
_SERVER = r"\b(gunicorn|uvicorn|start_model_server)\b|/invocations"
_SPEAKS_OF_SERVING = re.compile(rf"\bserve\b|{_SERVER}")
_LISTENS = r"\bserve\b|\bapp\.run\(|SAGEMAKER_BIND_TO_PORT"
_SERVES_OTHERWISE = re.compile(rf"(?m)(^|;)[ \t]*(else\b|\*\))(.*\n){{0,2}}.*({_LISTENS})|{_SERVER}")
_READS_ITS_ARGUMENT = re.compile(r"""\bargv\b|\$\{?[01]\b|\badd_(argument|parser)\(\s*["']\w""")
_RUNS_ITS_ARGUMENT = re.compile(r'(?m)(^|;|\b(exec|eval))[ \t]*"?\$\{?@')
_PASSES_ARGUMENTS_ON = re.compile(r"^.*\$\{?[@*1].*$", re.MULTILINE)
_SCRIPT_OR_MODULE = re.compile(r"-m\s+(?P<module>\w[\w.]*)|(?P<script>[\w./-]+\.(?:py|sh|R|r|js|rb|pl))\b")


@dataclass(frozen=True)
class OwnServe:
    is_sure: bool
    """If not, the program only speaks of serving, and may train whatever its argument is."""
    file: ServeFile | None = None
    """None if the program that trains would serve too."""
    text: str = field(default="", repr=False)


@shared
def serve_file(subject: Subject) -> ServeFile | None:
    return find_serve_file(subject.image)


@shared
def own_serve(subject: Subject) -> OwnServe | None:
    image, steps, file = subject.image, start_path(subject), serve_file(subject)
    wrappers = list(takewhile(lambda step: step.command[0] != "train", steps))
    dispatcher = _dispatcher_text(image, wrappers)
    if file and any(step.head == file.head for step in steps):  # One program under both names.
        dispatcher, file = f"{dispatcher}\n{_code(file.head)}", None
    text = f"{dispatcher}\n{_code(file.head) if file else ''}"
    has_branch = branches_to_serving(dispatcher)
    if file and not file.is_from_package:
        is_reached = not image.entrypoint or len(wrappers) < len(steps)
        hands_over = any(_RUNS_ITS_ARGUMENT.search(step.shell_script or "") for step in wrappers[-1:])
        return OwnServe(is_reached or hands_over or has_branch, file, text)
    is_default = bool(image.entrypoint) and not file and image.config.get("Cmd") == ["serve"]
    if has_branch or is_default or _SPEAKS_OF_SERVING.search(dispatcher):
        return OwnServe(has_branch, text=text)
    return None


def branches_to_serving(code: str) -> bool:
    """Whether it asks if its argument is `serve`, or serves when that is not `train`."""

    def asks_for(word: str) -> bool:
        label = rf"""(^|\bin|;;)[ \t]*["']?{word}["']?\)"""
        comparison = rf"""([=!]=|\s=)[ \t]*["']?{word}["']?[ \t]*[]:);]"""
        return bool(re.search(f"{label}|{comparison}", code, re.MULTILINE))

    branches = asks_for("serve") or (asks_for("train") and _SERVES_OTHERWISE.search(code))
    return bool(branches and _READS_ITS_ARGUMENT.search(code))


def _dispatcher_text(image: Image, wrappers: list[Step]) -> str:
    """The ENTRYPOINT's scripts, and those to which they pass the argument."""
    if not wrappers:
        return ""
    inline = shell_text(wrappers[0].command)
    if inline is not None and "$" not in inline:  # The shell form, which drops the argument.
        return ""
    texts = [inline or "", *(_code(step.head) for step in wrappers)]
    last = wrappers[-1]
    calls = _PASSES_ARGUMENTS_ON.findall(f"{inline or ''}\n{last.shell_script or ''}")
    calls += [" ".join(last.command)] if last.head.startswith(elf.MAGIC) else []
    folder = image.config.get("WorkingDir") or "/"
    paths = [
        posixpath.join(folder, name)
        for call in _SCRIPT_OR_MODULE.finditer("\n".join(calls))
        for name in _files_of(call)
    ]
    if paths:
        with ImageFiles(image) as files:
            texts += [_code(files.read(path, _TEXT_BYTES) or b"") for path in paths[:_MAX_FILES]]
    return "\n".join(texts)


def _files_of(call: re.Match[str]) -> list[str]:
    if call["script"]:
        return [call["script"]]
    stem = call["module"].replace(".", "/")
    return [f"{stem}.py", f"{stem}/__main__.py"]


def _code(head: bytes) -> str:
    return "" if head.startswith(elf.MAGIC) else without_comments(head)
