"""Find the policy's hyperparameters that the job's script declares under another spelling."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress

from traingate.checks.core.subject import Subject
from traingate.checks.evidence.kind import kind_of
from traingate.container_paths import CODE_FOLDER
from traingate.images.files import ImageFiles

_MAX_SCRIPT_BYTES = 2**20
_DECLARATION = re.compile(r"""\badd_argument\(((?:\s*["']-[\w-]+["']\s*,?)+)""")
# Such a script may get a value without its option, or respell its arguments.
_HAS_ANOTHER_WAY = re.compile(r"SM_HP|SM_TRAINING_ENV|hyperparameters|sys\.argv|HfArgumentParser")


def respelt_hyperparameters(subject: Subject) -> dict[str, str]:
    names = subject.policy.job.hyperparameters
    return respelt(names, _script_text(subject)) if names else {}


def respelt(names: Iterable[str], script: str) -> dict[str, str]:
    """For each name that no option takes, the option that differs from it only in case, `-` or `_`."""
    if _HAS_ANOTHER_WAY.search(re.sub(r"#.*", "", script)):
        return {}
    options = re.findall(r"--([\w-]+)", " ".join(_DECLARATION.findall(script)))
    alike = {_letters(option): option for option in options}
    return {
        name: alike[_letters(name)]
        for name in names
        # argparse takes the start of an option for the whole.
        if _letters(name) in alike and not any(option.startswith(name) for option in options)
    }


def _letters(name: str) -> str:
    return re.sub("[-_]", "", name).lower()


def _script_text(subject: Subject) -> str:
    """Empty unless a launcher turns hyperparameters into this script's arguments."""
    rules, content = subject.policy.job, None
    program = subject.image.environment.get("SAGEMAKER_PROGRAM")
    if rules.script:
        path = subject.policy.locate(posixpath.join(rules.source_dir or "", rules.script))
        with suppress(OSError):  # The job says what is wrong with it.
            content = path.read_bytes()[:_MAX_SCRIPT_BYTES]
    elif program and kind_of(subject) == "baked-program":
        with ImageFiles(subject.image) as files:
            content = files.read(posixpath.join(CODE_FOLDER, program), _MAX_SCRIPT_BYTES)
    return (content or b"").decode(errors="replace")
