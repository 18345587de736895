"""Follow the start command through the image as the kernel would, and name what stops it."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from traingate.container_paths import MODEL_FOLDER
from traingate.daemon.variants.platforms import wanted_platform
from traingate.errors import TraingateError
from traingate.images.files import FileStatus
from traingate.images.identity import Image, once_per_image
from traingate.images.start import elf
from traingate.images.start.filesystem import EXECUTE, READ, Account, Filesystem
from traingate.images.start.wrappers import SHELLS, name_of, next_command, shell_text, without_comments

_HEAD_BYTES = 2**16
_MAX_STEPS = 8
_RUNS_A_FILE = re.compile(r"python[\d.]*|sh|bash|dash|ash|Rscript|perl|ruby")
# As pip writes the toolkit's `train`, and as `setup.py install` does.
_TOOLKIT = re.compile(rb"sagemaker[_-](training|containers)(\.cli|==[\w.]+', ?'console_scripts')")
_USUAL_FOLDERS = (".", "/opt/program", "/opt/ml/code", "/app", "/", "/root/.local/bin", "/usr/local/bin")


class StartFault(TraingateError):
    """Why `train` or `serve` cannot start."""


@dataclass(frozen=True)
class Step:
    command: tuple[str, ...]
    path: str
    head: bytes = field(repr=False)
    shell_script: str | None = field(default=None, repr=False)

    @property
    def is_shell(self) -> bool:
        return self.shell_script is not None or name_of(self.command) in SHELLS

    @property
    def is_toolkit(self) -> bool:
        """Whether this is the `train` of AWS's sagemaker-training or sagemaker-containers."""
        return bool(_TOOLKIT.search(self.head))

    @property
    def is_launcher(self) -> bool:
        """Whether this is AWS's `train` or ours, which run a submitted script with the SM_ variables."""
        return self.is_toolkit or b"traingate_launcher" in self.head


def trace_start(image: Image, argument: str = "train") -> list[Step]:
    """Return each program on the way from the entrypoint to the team's code, or raise StartFault."""
    return list(_trace(image, argument)[0])


def starts_launcher(image: Image) -> bool:
    with suppress(StartFault):
        return any(step.is_launcher for step in (*trace_start(image), *called_scripts(image)))
    return False


def called_scripts(image: Image, argument: str = "train") -> list[Step]:
    """Return what the last step's script may `exec` by name. That is not sure, so its faults are not raised."""
    return list(_trace(image, argument)[1])


def why_unusable(image: Image, programs: Sequence[str], search_path: str | None) -> dict[str, str]:
    """Of those programs that the image has, if only as a dead link, say what stops each; "" if nothing does."""
    files, reasons = Filesystem(image), {}
    files.search_path = search_path or files.search_path
    with files:
        for program in programs:
            if any(map(files.exists, files.places(program))):
                try:
                    _Tracer(files, files.account() or Account(0, frozenset())).start([program])
                    reasons[program] = ""
                except StartFault as fault:
                    reasons[program] = fault.problem
    return reasons


@once_per_image
def _trace(image: Image, argument: str) -> tuple[list[Step], list[Step]]:
    if image.platform != (wanted := wanted_platform()):
        raise StartFault(
            f"The image is for {image.platform}, and training instances are {wanted}: exec format error.",
            f"Build it with `docker build --platform {wanted}`.",
        )
    files = Filesystem(image)
    with files:
        account = files.account()
        if account is None:
            raise StartFault(
                f"The image's USER is {image.user}, which its /etc/passwd or /etc/group does not have.",
                "Create the account, give its number instead, or drop the USER instruction.",
            )
        tracer = _Tracer(files, account, argument)
        tracer.start([*image.entrypoint, argument])
        beyond, pending = _Tracer(files, account), _exec_by_name(tracer.steps)
        while pending and len(beyond.steps) < _MAX_STEPS:
            known = len(beyond.steps)
            with suppress(StartFault):
                beyond.start([pending.pop()], by_kernel=False)
            pending += _exec_by_name(beyond.steps[known:])
        return tracer.steps, beyond.steps


def _exec_by_name(steps: Sequence[Step]) -> list[str]:
    script = (steps[-1].shell_script or "") if steps else ""
    return re.findall(r"\bexec\s+(?!python)([A-Za-z][\w-]*)(?=\s|$)", script)


class _Tracer:
    def __init__(self, files: Filesystem, account: Account, argument: str = "train") -> None:
        self._files, self._account, self._argument = files, account, argument
        self._provided = [f"{MODEL_FOLDER}/"] if argument == "serve" else []
        self.steps: list[Step] = []

    def start(self, command: Sequence[str], *, by_kernel: bool = True) -> None:
        """A shell, unlike the kernel, runs a script that has no #! line."""
        file = self._find(command[0])
        head = self._files.read(file.path, _HEAD_BYTES) or b""
        interpreter = self._check_format(file, head, by_kernel)
        self._record(command, file, head, is_shell=interpreter in SHELLS)
        if _RUNS_A_FILE.fullmatch(name_of(command)) and not interpreter:
            self._check_script_argument(command)
        if re.match(r"\[\s*[^\s\]]+\s*[,\]]", shell_text(command) or "") and not command[2].startswith("[ "):
            raise StartFault(
                f"The ENTRYPOINT {command[2]} is not valid JSON, so Docker hands it to a shell as it stands.",
                'Write it with double quotes and commas: ENTRYPOINT ["program", "argument"].',
            )
        last = self.steps[-1]
        following = next_command(last.command, last.shell_script)
        if following and len(self.steps) < _MAX_STEPS and "BASH_ENV" not in self._files.image.environment:
            self.start(following, by_kernel=False)

    def _record(self, command: Sequence[str], file: FileStatus, head: bytes, *, is_shell: bool) -> None:
        self.steps.append(Step(tuple(command), file.path, head, without_comments(head) if is_shell else None))

    def _find(self, program: str, wanted_by: str = "") -> FileStatus:
        """The search passes over a file that may not be executed, so its fault counts only at the end."""
        faults = []
        for place in self._files.places(program):
            if file := self._files.stat(place):
                if not (fault := self._refusal(file, EXECUTE)):
                    return file
                faults.append(fault)
        raise faults[0] if faults else self._missing(program, wanted_by)

    def _refusal(self, file: FileStatus, wanted: int) -> StartFault | None:
        if file.is_folder:
            return StartFault(f"{file.path} is a folder, not a program.", "Check the target of its COPY.")
        if wanted == EXECUTE and not file.mode & 0o111:
            problem = f"{file.path} is not executable: it has mode {file.mode:03o}."
            return StartFault(problem, f"Add `RUN chmod 755 {file.path}` to the Dockerfile.")
        if closed := self._files.obstacle(self._account, file, wanted):
            return StartFault(
                f"The user {self._files.image.user} may not run {file.path}: "
                f"{'it' if closed == file else closed.path} has mode {closed.mode:03o} and another owner.",
                f"Add `RUN chmod a+rx {closed.path}` before USER, or drop the USER instruction.",
            )
        return None

    def _missing(self, program: str, wanted_by: str) -> StartFault:
        files, places = self._files, self._files.places(program)
        for place in places:
            if target := files.link_target(place):
                return StartFault(
                    f"{place} is a link to {target}, which is not there.", "Copy its target in too."
                )
        absent = f"there is no program called {program} on PATH ({files.search_path})"
        absent = f"there is no {places[0]} in the image" if "/" in program else absent
        if wanted_by:
            return StartFault(f"{wanted_by}, but {absent}.", "Install it, or name one that the image has.")
        nearby = (files.absolute(f"{folder}/{name_of([program])}") for folder in _USUAL_FOLDERS)
        stray = next((path for path in nearby if (file := files.stat(path)) and not file.is_folder), None)
        remedy = "Correct the ENTRYPOINT, or copy the program in."
        if program == self._argument:
            launcher = (
                " To run submitted scripts, use `traingate build --onto IMAGE` or install sagemaker-training."
            )
            remedy = (
                f"Put an executable called `{program}` on PATH, or set an ENTRYPOINT that takes the argument "
                f"`{program}`. The service ignores CMD.{launcher if program == 'train' else ''}"
            )
        elif " " in program:
            remedy = 'Give each word of the ENTRYPOINT its own item: ["program", "argument"].'
        hint = f" There is a {stray}, but nothing looks there." if stray else ""
        return StartFault(f"The service starts `{self._start_command()}`, but {absent}.{hint}", remedy)

    def _start_command(self) -> str:
        return " ".join([*self._files.image.entrypoint, self._argument])

    def _check_format(self, file: FileStatus, head: bytes, by_kernel: bool) -> str | None:
        """Return the name of a script's interpreter."""
        if head.startswith(elf.MAGIC):
            self._check_binary(file, head)
            return None
        if head.startswith(b"#!"):
            return self._check_interpreter(file, head)
        if by_kernel:
            causes = {
                "is empty": not head,
                "has a byte order mark before its #! line": head.startswith(codecs.BOM_UTF8),
                "is a binary for another system than Linux": b"\0" in head and b"#" not in head[:4],
                "does not start with a #! line": True,
            }
            raise StartFault(
                f"{file.path} {next(cause for cause in causes if causes[cause])}: exec format error.",
                f"Start a script with a line such as `#!/bin/sh`. Build a binary for {wanted_platform()}.",
            )
        return "sh"

    def _check_binary(self, file: FileStatus, head: bytes) -> None:
        wanted = wanted_platform().partition("/")[2]
        if (processor := elf.architecture(head)) != wanted and (processor, wanted) != ("386", "amd64"):
            raise StartFault(
                f"{file.path} was built for {processor}, not {wanted}: exec format error.",
                f"Build it for {wanted_platform()}.",
            )
        if processor == wanted and (loader := elf.loader(head)) and not self._files.stat(loader):
            raise StartFault(
                f"{file.path} needs the dynamic loader {loader}, which is not in the image.",
                "Link it statically, or build it on the base that it runs on (glibc and musl differ).",
            )

    def _check_interpreter(self, file: FileStatus, head: bytes) -> str:
        line = head[2:256].partition(b"\n")[0].decode(errors="replace")
        program, _, argument = line.strip(" \t").replace("\t", " ").partition(" ")
        argument = argument.strip(" ")
        is_env = name_of([program]) == "env"
        # Python takes an option that ends in CR; no name of a program does.
        if line.endswith("\r") and not (argument.startswith("-") and "python" in line):
            raise StartFault(
                f"{file.path} has Windows line ends (CRLF), so its first line reads {'#!' + line!r}.",
                "Convert it with dos2unix, and add `* text eol=lf` to .gitattributes.",
            )
        if fault := self._refusal(file, READ):
            raise fault
        wanted_by = f"{file.path} starts with `#!{line}`"
        names = [
            self._files.absolute(program),
            *([argument] if is_env and argument[:1] not in ("", "-") else []),
        ]
        for name in names:
            interpreter = self._find(name, wanted_by)
            if (start := self._files.read(interpreter.path, 4096) or b"").startswith(elf.MAGIC):
                self._check_binary(interpreter, start)
        return name_of(names[-1:])

    def _check_script_argument(self, command: Sequence[str]) -> None:
        arguments = [word for word in command[1:] if not re.fullmatch("-[uBe]", word)]
        if not arguments or arguments[0].startswith(("-", "+", "/opt/ml/input/", *self._provided)):
            return
        # bash also looks for a script on PATH.
        places = [self._files.absolute(arguments[0])]
        places += self._files.places(arguments[0]) if name_of(command) == "bash" else []
        file = next(filter(None, map(self._files.stat, places)), None)
        if file is None:
            raise StartFault(
                f"The service starts `{self._start_command()}`, but there is no {places[0]} in the image.",
                "Copy the script in, or correct its path in the ENTRYPOINT.",
            )
        if not file.is_folder:
            if fault := self._refusal(file, READ):
                raise fault
            head = self._files.read(file.path, _HEAD_BYTES) or b""
            self._record(arguments, file, head, is_shell=name_of(command) in SHELLS)
