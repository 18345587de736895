"""The job's channels, and the model that a server was given."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from traingate.causes.evidence.launcher import ran_under_launcher
from traingate.causes.failure import Failure, Input
from traingate.causes.row import Facts
from traingate.container_paths import DATA_FOLDER, MODEL_FOLDER
from traingate.text import some


def _paths_under(folder: str, line: str) -> Iterator[str]:
    """Those that a line names, relative to the folder. One in quotes may hold spaces."""
    pattern = rf"""(['"`]){re.escape(folder)}/+(.*?)\1|{re.escape(folder)}/+([^\s'"`,:;(){{}}\[\]\\]*)"""
    for match in re.finditer(pattern, line):
        if (path := posixpath.normpath(match[2] or (match[3] or "").rstrip("."))) != ".":
            yield path


def _deeper(wanted: str, paths: Sequence[str]) -> str | None:
    return min((path for path in paths if path.endswith(f"/{wanted}")), key=len, default=None)


def _channels(failure: Failure) -> str:
    names = [each.name for each in failure.inputs]
    return f"The job's channels are: {some(names, 20)}." if names else "The job has no channels."


def _variable(channel: Input) -> str:
    return f"SM_CHANNEL_{channel.name.upper()}"


def variable_of_no_channel(failure: Failure, match: re.Match[str]) -> Facts:
    """A launcher ran, and the job has no channel of that name."""
    if match["variable"] in map(_variable, failure.inputs) or not ran_under_launcher(failure):
        return None
    return {"channel": match["variable"].removeprefix("SM_CHANNEL_").lower(), "channels": _channels(failure)}


def script_reads_other_channels(failure: Failure, _: re.Match[str]) -> Facts:
    """The submitted script names channels' variables, and the job has none of those channels."""
    code = failure.submission
    named = re.findall(r"""['"](SM_CHANNEL_[A-Z0-9_]+)['"]""", code.text_of(code.script)) if code else []
    if not named or set(named) & set(map(_variable, failure.inputs)):
        return None
    channel = named[0].removeprefix("SM_CHANNEL_").lower()
    return {"variable": named[0], "channel": channel, "channels": _channels(failure)}


def path_of_no_channel(failure: Failure, match: re.Match[str]) -> Facts:
    """The path is that of a channel which the job does not have."""
    known = [
        "code",
        *(re.escape(each.name) + (r"(_\d+)?" if each.is_pipe else "") for each in failure.inputs),
    ]
    for path in _paths_under(DATA_FOLDER, match.string):
        name = path.partition("/")[0]
        is_a_pattern = "*" in name or "?" in name  # The shell passes on one that matches nothing.
        if not is_a_pattern and not re.fullmatch("|".join(known), name):
            return {"path": f"{DATA_FOLDER}/{path}", "channel": name, "channels": _channels(failure)}
    return None


def folder_of_a_pipe(failure: Failure, match: re.Match[str]) -> Facts:
    """The path is the folder of a channel that is in Pipe mode."""
    named = [path.partition("/")[0] for path in _paths_under(DATA_FOLDER, match.string)]
    piped = next((each for each in failure.inputs if each.is_pipe and each.name in named), None)
    return {"channel": piped.name, "folder": piped.folder} if piped else None


def file_not_in_input(failure: Failure, match: re.Match[str]) -> Facts:
    """The path lies in an input that has no such file or folder."""
    for each in failure.inputs:
        for wanted in _paths_under(each.folder, match.string) if each.files is not None else ():
            files = each.files or ()
            if not each.is_pipe and not any(
                f"{path}/".startswith((f"{wanted}/", f"{wanted}.index")) for path in files
            ):
                deeper = _deeper(wanted, files)
                held = (
                    f"It has {deeper}." if deeper else f"It holds {some(files)}." if files else "It is empty."
                )
                return {"path": f"{each.folder}/{wanted}", "input": each.name, "held": held}
    return None


def folder_in_input(failure: Failure, match: re.Match[str]) -> Facts:
    """The path is an input's folder, or a folder in it."""
    for each in failure.inputs:
        for path in _paths_under(posixpath.dirname(each.folder), match.string):
            top, _, inner = path.partition("/")
            prefix = f"{inner}/" if inner else ""
            held = [name.removeprefix(prefix) for name in each.files or () if name.startswith(prefix)]
            if top == posixpath.basename(each.folder) and held:
                return {"path": posixpath.join(each.folder, inner).rstrip("/"), "files": some(held)}
    return None


def _absent_from_model(failure: Failure, line: str) -> str | None:
    return next((path for path in _paths_under(MODEL_FOLDER, line) if path not in failure.model_paths), None)


def deeper_in_model(failure: Failure, match: re.Match[str]) -> Facts:
    """The archive has that file inside a further folder."""
    wanted = _absent_from_model(failure, match.string)
    deeper = wanted and _deeper(wanted, failure.model_paths)
    return (
        {"file": wanted, "found": deeper, "folder": deeper.removesuffix(wanted)}
        if wanted and deeper
        else None
    )


def file_not_in_model(failure: Failure, match: re.Match[str]) -> Facts:
    """The archive has no such file."""
    if (wanted := _absent_from_model(failure, match.string)) is None:
        return None
    paths = failure.model_paths
    remedy = "Save that file in training, or have the server load one that is there."
    if not paths:
        remedy = "Give the server a model, as with --model PATH."
    elif "model.tar.gz" in paths:
        remedy = "If this is a job's output folder, name the model.tar.gz in it as the model."
    held = f"It holds {some(sorted(paths))}." if paths else "The model folder is empty."
    return {"file": wanted, "held": held, "remedy": remedy}
