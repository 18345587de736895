"""Name the cause of a server's failure, from what it printed and from what the model holds."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from traingate.errors import TraingateError
from traingate.text import shortened, some, without_commands

MODEL_FOLDER = "/opt/ml/model"
_LINES_SHOWN = 20
_LONGEST_LINE_READ = 4000
_READ_ONLY = re.compile(r"read-?only (file ?system|database)|\bEROFS\b", re.IGNORECASE)
_NO_MODULE = re.compile(
    r"(?:No module named|Cannot find module|there is no package called) ['\"\u2018]?([\w.@/-]*\w)"
)
_NO_PROGRAM = re.compile(r"([\w.+-]+): (?:command )?not found\s*$")
_NO_NAME = re.compile(r"No such file or directory: '([\w.+-]+)'")
_NO_FILE = re.compile(
    r"no such file|not found|not exist|no file|can.?(no)?t (open|find)|unable to open|ENOENT", re.IGNORECASE
)
_MODEL_PATH = re.compile(r"(['\"`])/opt/ml/model/+(.*?)\1|/opt/ml/model/+([^\s'\"`,:;(){}\[\]\\]*)")
_WARNING = re.compile(r"\bwarn(ing)?\b|Warning:", re.IGNORECASE)


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    problem: str
    remedy: str

    def after(self, symptom: str) -> "Diagnosis":
        return Diagnosis(self.cause, f"{symptom} {self.problem}", self.remedy)


class StartError(TraingateError):
    """The container never became healthy."""

    def __init__(self, diagnosis: Diagnosis, log_tail: str = "") -> None:
        super().__init__(diagnosis.problem, diagnosis.remedy)
        self.cause, self.log_tail = diagnosis.cause, log_tail

    def __str__(self) -> str:
        lines = [f"  {shortened(line, 500)}" for line in self.log_tail.splitlines()[-_LINES_SHOWN:]]
        return without_commands("\n".join([super().__str__(), *(["The log ends:", *lines] if lines else [])]))


def diagnose(text: str, model_paths: Sequence[str]) -> Diagnosis | None:
    """The last telling line wins, as earlier ones are often errors that the server got over."""
    from_subprocess = "_execute_child" in text
    for line in reversed(text.splitlines()):
        line = line[-_LONGEST_LINE_READ:]
        if _WARNING.search(line) and not re.search(r"Error\b", line):
            continue
        found = _read_only(line) or _missing_module(line, from_subprocess) or _missing_file(line, model_paths)
        if found:
            return found
    return None


def _read_only(line: str) -> Diagnosis | None:
    if not _READ_ONLY.search(line):
        return None
    return Diagnosis(
        "read-only-model",
        f"It writes into the model folder, and {MODEL_FOLDER} is read-only: {shortened(line.strip(), 200)}",
        "Put caches and other new files under /tmp.",
    )


def _missing_module(line: str, from_subprocess: bool) -> Diagnosis | None:
    module = _NO_MODULE.search(line)
    program = (
        None
        if MODEL_FOLDER in line
        else _NO_PROGRAM.search(line) or (from_subprocess and _NO_NAME.search(line))
    )
    if not (found := module or program):
        return None
    return Diagnosis(
        "missing-module",
        f"It needs the {'module' if module else 'program'} {found[1]}, which the image lacks.",
        "Install it in the image that serves, or name a serving image that has it.",
    )


def _missing_file(line: str, model_paths: Sequence[str]) -> Diagnosis | None:
    if not _NO_FILE.search(line):
        return None
    for match in _MODEL_PATH.finditer(line):
        wanted = posixpath.normpath(match[2] or (match[3] or "").rstrip("."))
        if wanted == "." or wanted in model_paths:
            continue
        if deeper := min(
            (path for path in model_paths if path.endswith(f"/{wanted}")), key=len, default=None
        ):
            return Diagnosis(
                "too-deep",
                f"It wants {MODEL_FOLDER}/{wanted}, and the archive has that too deep, as {deeper}.",
                f"The service strips no folder. Save or pack the content of {deeper.removesuffix(wanted)} at the top.",
            )
        held = f"It holds {some(sorted(model_paths))}." if model_paths else "The model folder is empty."
        return Diagnosis(
            "missing-file",
            f"It wants {MODEL_FOLDER}/{wanted}, which the archive lacks. {held}",
            _remedy_for_absence(model_paths),
        )
    return None


def _remedy_for_absence(model_paths: Sequence[str]) -> str:
    if not model_paths:
        return "Give the server a model, as with --model PATH."
    if "model.tar.gz" in model_paths:
        return "If this is a job's output folder, name the model.tar.gz in it as the model."
    return "Save that file in training, or have the server load one that is there."
