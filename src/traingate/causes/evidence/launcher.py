"""How the job's program was started, and what it was handed."""

import re

from traingate.causes.failure import Failure
from traingate.causes.row import Facts
from traingate.container_paths import CODE_FOLDER
from traingate.images.files import ImageFiles
from traingate.images.packages import python_installation
from traingate.images.start.trace import StartFault, starts_launcher, trace_start
from traingate.text import some

_LAUNCHER_SPOKE = re.compile(r"sagemaker-(training-toolkit|containers)|^train: running ", re.MULTILINE)
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e-?\d+)?")
_OWN = "sagemaker_"


def _starts_train(failure: Failure) -> bool:
    return failure.image is not None and list(failure.command) == [*failure.image.entrypoint, "train"]


def ran_under_launcher(failure: Failure) -> bool:
    """A launcher of the image's own making is known by having run the submitted script."""
    script = failure.submission and failure.submission.script
    if _LAUNCHER_SPOKE.search(failure.log) or (script and f'{CODE_FOLDER}/{script}"' in failure.log):
        return True
    return failure.image is not None and _starts_train(failure) and starts_launcher(failure.image)


def start_fault(failure: Failure, _: re.Match[str]) -> Facts:
    """The image's files show what stops `train`."""
    if failure.image and _starts_train(failure):
        try:
            trace_start(failure.image)
        except StartFault as fault:
            return {"fault": fault.problem, "remedy": fault.remedy}
    return None


def has_entrypoint(failure: Failure, _: re.Match[str]) -> Facts:
    """The image has an ENTRYPOINT."""
    return {} if failure.image and failure.image.entrypoint else None


def no_launcher(failure: Failure, _: re.Match[str]) -> Facts:
    """No launcher ran."""
    if failure.image is None or ran_under_launcher(failure):
        return None
    python = python_installation(failure.image)
    bypassed = python and python.has_toolkit
    return {"why": "this image starts its program without it" if bypassed else "this image has none"}


def no_program_named(failure: Failure, _: re.Match[str]) -> Facts:
    """The job has no script, and the error is the toolkit's."""
    is_toolkits = "_entry_point_type" in failure.error or "'sagemaker_program'" in failure.error
    return {} if failure.submission is None and is_toolkits else None


def code_folder_in_use(failure: Failure, _: re.Match[str]) -> Facts:
    """A script was submitted, and the image has other files in /opt/ml/code."""
    if failure.image is None or failure.submission is None or not failure.submission.files:
        return None
    with ImageFiles(failure.image) as files:
        held = [member.name for member in files.walk(CODE_FOLDER, limit=200)]
    return {"files": some(held)} if held and failure.submission.script not in held else None


def flags_of_hyperparameters(failure: Failure, match: re.Match[str]) -> Facts:
    """The refused flags are hyperparameters of the job."""
    words = match["words"].split()
    refused = [name for name in failure.hyperparameters if f"--{name}" in words or f"-{name}" in words]
    return {"names": some(refused)} if refused else None


def true_or_false(failure: Failure, match: re.Match[str]) -> Facts:
    """A hyperparameter has that value."""
    given = failure.hyperparameters.items()
    names = [
        name for name, value in given if value.lower() == match["value"].lower() and not name.startswith(_OWN)
    ]
    return {"flags": " or ".join(f"--{name}" for name in names)} if names else None


def under_launcher(failure: Failure, _: re.Match[str]) -> Facts:
    """A launcher ran."""
    given = [name for name in failure.hyperparameters if not name.startswith(_OWN)]
    return {"names": some(given, 20) or "none"} if ran_under_launcher(failure) else None


def outside_launcher(failure: Failure, _: re.Match[str]) -> Facts:
    """No launcher ran."""
    return None if ran_under_launcher(failure) else {"command": list(failure.command)}


def number_as_text(failure: Failure, match: re.Match[str]) -> Facts:
    """No launcher ran, and the error names a hyperparameter that is a number, or quotes its value."""
    unconverted = re.sub(r"\b(int|float)\([^)\n]*", "", failure.error)
    for name, value in failure.hyperparameters.items():
        is_named = re.search(rf"\b{re.escape(name)}\b", unconverted) or repr(value) in match.string
        if _NUMBER.fullmatch(value) and is_named and not name.startswith(_OWN):
            return None if ran_under_launcher(failure) else {"name": name, "value": value}
    return None


def value_in_quotes(failure: Failure, match: re.Match[str]) -> Facts:
    """The error quotes a hyperparameter together with the quotes of its JSON encoding."""
    for name, value in failure.hyperparameters.items():
        if value == match["value"] and not name.startswith(_OWN):
            return {"name": name}
    return None
