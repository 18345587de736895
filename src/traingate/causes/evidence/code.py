"""What was submitted, and what the image has installed."""

import re

from packaging.utils import canonicalize_name

from traingate.causes.failure import Failure, Submission
from traingate.causes.row import Facts
from traingate.causes.symptoms import NETWORK_ERROR
from traingate.frameworks import FRAMEWORKS
from traingate.images.files import ImageFiles
from traingate.images.packages import python_installation, run_python
from traingate.images.start.trace import why_unusable
from traingate.text import some

_REQUIREMENTS, _SETUP = "requirements.txt", "setup.py"
_NOT_FOUND = re.compile(r"(?:No matching distribution found for|Invalid requirement:) '?([^\s'][^'\n]*)")
_PIPS_ERROR = re.compile(r"^[ \t]*((?:\w+Error|ERROR|error): .*)", re.MULTILINE)
_ONLY_SUMS_UP = re.compile(
    "subprocess-exited-with-error|metadata-generation-failed|Failed to build|ErrorMessage"
)


def _sent(code: Submission) -> str:
    return (
        f"Only {code.files[0]} was submitted."
        if len(code.files) == 1
        else f"The job was sent {some(code.files)}."
    )


def _top(match: re.Match[str]) -> str:
    return match["module"].partition(".")[0]


def module_left_behind(failure: Failure, match: re.Match[str]) -> Facts:
    """The module lies beside the script or the source folder, on this machine."""
    code, top = failure.submission, _top(match)
    if code is None or code.source is None or not code.files:
        return None
    if any(name == f"{top}.py" or name.startswith(f"{top}/") for name in code.files):
        return None
    folder = code.source.parent
    for place in (folder / f"{top}.py", folder / top):
        if (place.is_file() and place.suffix) or any(place.glob("*.py")):
            return {"place": place, "folder": folder, "sent": _sent(code)}
    return None


def module_in_a_subfolder(failure: Failure, match: re.Match[str]) -> Facts:
    """The module was submitted, in a folder that Python does not search."""
    files = failure.submission.files if failure.submission else []
    ends = (f"/{match['module']}.py", f"/{match['module']}/__init__.py")
    place = next((name for name in files if name.endswith(ends) and name not in failure.error), None)
    return {"place": place} if place else None


def module_not_sent(failure: Failure, match: re.Match[str]) -> Facts:
    """Code was submitted, and the module is not part of it."""
    code = failure.submission
    return {"sent": _sent(code)} if code and code.files and "." not in match["module"] else None


def _installed(failure: Failure, module: str) -> dict[str, str] | None:
    python = python_installation(failure.image) if failure.image else None
    versions = python.distributions if python else {}
    names = [module, *(name for each in FRAMEWORKS if each.module == module for name in each.distributions)]
    package = next((name for name in map(canonicalize_name, names) if name in versions), None)
    return {"package": package, "version": versions[package]} if package else None


def other_version(failure: Failure, match: re.Match[str]) -> Facts:
    """The image has the package itself."""
    installed = _installed(failure, (match["module"] or match["parent"]).partition(".")[0])
    part = match["module"] or f"{match['name']} from {match['parent']}"
    return {"part": part, **installed} if installed else None


def module_of_another_python(failure: Failure, match: re.Match[str]) -> Facts:
    """The Python that the image's start leads to can import it."""
    module = match["module"]
    if failure.image is None or not module.isidentifier() or not (installed := _installed(failure, module)):
        return None
    look = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    return installed if run_python(failure.image, ["-c", look], timeout=60).exit_code == 0 else None


def program_on_the_images_path(failure: Failure, match: re.Match[str]) -> Facts:
    """The image has the program, in a folder of its own PATH."""
    if failure.image is None:
        return None
    usable = why_unusable(failure.image, [match["program"]], None).get(match["program"]) == ""
    with ImageFiles(failure.image) as files:
        found = files.which(match["program"]) if usable else None
    return {"path": found.path} if found else None


def script_run_as_module(failure: Failure, match: re.Match[str]) -> Facts:
    """That is the script's path, and a setup.py was submitted."""
    code = failure.submission
    fits = code and _SETUP in code.files and code.script.removesuffix(".py") == match["path"]
    return {"script": code.script} if code and fits else None


def _file_at_fault(failure: Failure) -> str | None:
    code = failure.submission
    files = [name for name in (_SETUP, _REQUIREMENTS) if code and name in code.files]
    if code is None or not files:
        return None
    if wanted := _NOT_FOUND.findall(failure.log):
        project = canonicalize_name(re.split(r"[^\w.-]", wanted[-1])[0])
        for number, line in enumerate(map(str.strip, code.text_of(_REQUIREMENTS).splitlines()), start=1):
            if line == wanted[-1] or (
                project and canonicalize_name(re.split(r"[^\w.-]", line)[0]) == project
            ):
                return f"{_REQUIREMENTS}, line {number}"
        return files[0]
    return " or ".join(files)


def pip_had_no_network(failure: Failure, _: re.Match[str]) -> Facts:
    """The job had no network, and pip reached for it."""
    file = _file_at_fault(failure)
    if not (file and failure.offline and NETWORK_ERROR.search(failure.log)):
        return None
    return {"file": file, "why": why_offline(failure)}


def pip_refused_a_file(failure: Failure, _: re.Match[str]) -> Facts:
    """A requirements.txt or a setup.py was submitted."""
    said = [line for line in _PIPS_ERROR.findall(failure.log) if not _ONLY_SUMS_UP.search(line)]
    file = _file_at_fault(failure)
    return {"file": file, "error": said[0] if said else "see its log"} if file else None


def why_offline(failure: Failure) -> str:
    return "network isolation" if failure.isolated else "TRAINGATE_OFFLINE"


def program_of_a_subprocess(failure: Failure, _: re.Match[str]) -> Facts:
    """Python was starting another program."""
    return {} if "_execute_child" in failure.error else None
