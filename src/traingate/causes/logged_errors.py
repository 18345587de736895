"""Find the errors in a log, and the one that ended the job."""

import re
from dataclasses import dataclass

_ERRORS = (
    # Under torchrun, each line of a traceback starts with its rank.
    r"(?P<rank>\[\w+\]: )?Traceback \(most recent call last\):\n(?P<frames>(?:(?(rank)(?P=rank)) .*\n)*)(?P<python>.+)",
    r"^(?:\S+: line \d+: +\d+ )?(?:Segmentation fault|Killed|Aborted|Illegal instruction|Bus error)"
    r"(?: +\(core dumped\).*|  .*)?$",
    r'^Exception in thread "main".*',
    r"^panic: .*",
    r"^(?:Error.*\n(?:.*\n){0,3}?)?Execution halted$",
    r"^\S+: (?:line )?\d+: \S+: (?:command )?not found$",
    r"^\S*python[\d.]*: (?:can't open file|No module named).*",
    r"^(?:Syntax|Indentation)Error: .*",
)
_ERROR = re.compile("|".join(_ERRORS), re.MULTILINE)
_OUTERMOST_FRAME = re.compile(r'\s*File "([^"]+)", line \d+, in <module>')
_OF_A_CHILD = re.compile(r"\b(CalledProcessError|ChildFailedError|HaltServer)\b")
_CHAIN_LINK = "direct cause of the following exception:"
# Our launcher and AWS's toolkit each repeat the last traceback, even one that the script got over.
_LAUNCHERS_REPORT = re.compile(
    r"^train: .* (exited with code|was killed by)|^.*Reporting training FAILURE|^.*failed \(exitcode: ",
    re.MULTILINE,
)
_LAUNCHERS_CHATTER = re.compile(r"sagemaker-(training-toolkit|containers)\W+INFO|torch[./]distributed")
_GOES_ON = re.compile(
    r"(?i)\b(fall(s|ing)? ?back|(go|carry)(es|ing)? on|continu|ignor|skipp|retry|instead|without)"
)
_AFTER_AN_EXCEPTION = (None, 1, 255)
_MOST_LINES_AFTER = 60  # Python flushes a buffered stdout after its traceback.
_LINES_WITH_NO_ERROR = 3
_LINES_OF_A_SERVER = 20


@dataclass(frozen=True)
class LoggedError:
    words: str
    program: str | None
    """The Python file at the top of its traceback."""
    lines_after: tuple[str, ...]


def last_error(log: str) -> LoggedError | None:
    errors = list(_ERROR.finditer(log))
    if not errors:
        return None
    last = errors[-1]
    frame = _OUTERMOST_FRAME.match(last["frames"] or "")
    after = tuple(filter(str.strip, log[last.end() :].splitlines()))
    return LoggedError(" ".join((last["python"] or last[0]).split())[:500], frame and frame[1], after)


def last_words(log: str, exit_code: int | None = None) -> tuple[str, str]:
    """Return what the program said as it failed, and what its launcher then reported."""
    found = list(_ERROR.finditer(log))
    errors = _own(found)
    after_errors = errors[-1].end() if errors else 0
    reports = [_LAUNCHERS_REPORT.search(log, after_errors), *found]
    end = min((each.start() for each in reports if each and each.start() >= after_errors), default=len(log))
    later = [
        line
        for line in log[after_errors:end].splitlines()
        if line.strip() and not _LAUNCHERS_CHATTER.search(line)
    ]
    if not errors or _got_over(later, exit_code):
        return "\n".join(later[-_LINES_WITH_NO_ERROR:]), log[end:]
    first = len(errors) - 1
    while first and log[: errors[first].start()].rstrip().endswith(_CHAIN_LINK):
        first -= 1
    return log[errors[first].start() : after_errors], log[end:]


def since_last_error(log: str) -> str:
    """A server goes on logging after its error. With none in sight, this is its last few lines."""
    errors = _own(list(_ERROR.finditer(log)))
    return log[errors[-1].start() :] if errors else "\n".join(log.splitlines()[-_LINES_OF_A_SERVER:])


def _own(errors: list[re.Match[str]]) -> list[re.Match[str]]:
    """Without those that only say that another process failed."""
    return [error for error in errors if not _OF_A_CHILD.search(error["python"] or "")]


def _got_over(later: list[str], exit_code: int | None) -> bool:
    if not later:
        return False
    goes_on = len(later) > _MOST_LINES_AFTER or _GOES_ON.search(later[0]) or ": error: " in later[-1]
    return exit_code not in _AFTER_AN_EXCEPTION or bool(goes_on)
