"""What in a job's start script can hide an error, so that the job exits 0."""

import posixpath
import re

from traingate.causes.logged_errors import LoggedError
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.start import start_path
from traingate.images.start.exit_status import scripts_of

_STARTS_PYTHON = re.compile(r"^(?!\s*echo\b).*(?<![\w-])python[\d.]*\s.*$", re.MULTILINE)
_ONLY_PREPARES = re.compile(
    r"(\s*((set|cd|export|source|\.|echo|mkdir|umask|ulimit|ls|date|pip3?)\s.*|\w+=.*)(\n|$))*"
)
_IN_THE_BACKGROUND = re.compile(r"^.*[^&\s]\s*(?<![>|&])&[ \t]*$", re.MULTILINE)


def left_in_background(subject: Subject) -> str | None:
    """The line of the start script that starts something with `&`, if it then neither waits nor hands over."""
    script = scripts_of(start_path(subject))
    started = _IN_THE_BACKGROUND.findall(script)
    return (
        started[-1].strip()[:200]
        if started and not re.search(r"\bwait\b|\bexec\s+[^\s<>\d]", script)
        else None
    )


def swallowed_by(subject: Subject, error: LoggedError) -> str | None:
    """The line that drops the trainer's exit status, where it is sure that this error ended the trainer.

    That is so if the script only prepares for one Python program, the traceback is that program's, and whatever the log
    has after it is the script's own words.
    """
    script = scripts_of(start_path(subject))
    commands = _STARTS_PYTHON.findall(script)
    if len(commands) != 1 or not error.program or posixpath.basename(error.program) not in commands[0]:
        return None
    if not all(line.strip() in script for line in error.lines_after):
        return None
    (command,) = commands
    earlier, _, later = map(str.strip, script.partition(command))
    if not _ONLY_PREPARES.fullmatch(earlier) or re.search(r"\$\?|PIPESTATUS|\bexit\s+[1-9]", script):
        return None
    piped = re.search(r"(?<!\|)\|(?!\|)", command) and "pipefail" not in script
    goes_on = (later or re.search(r";\s*\S", command)) and not re.search(r"\bset\s+-\w*e|\bexec\s", script)
    return command.strip()[:200] if piped or goes_on or "||" in command else None
