"""Fetch the user's code, install what it needs and run it, by sagemaker-training's rules."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from sagemaker_training import environment, files, mapping, modules

from traingate_launcher.failure import JobFailedError
from traingate_launcher.processes import Supervisor, log

_NAME = re.compile(r"(?!-)[\w.+-]+(/[\w.+-]+)*", re.ASCII)


class Script:
    def __init__(self, job: environment.Environment, supervisor: Supervisor) -> None:
        self._job = job
        self._supervisor = supervisor
        self.folder = Path(environment.code_dir)
        self.name = _checked_name(job.user_entry_point)
        _give_tuning_trial_its_own_model_dir(job)

    def fetch(self) -> None:
        was_baked = any(self.folder.iterdir()) and self._job.module_dir != str(self.folder)
        files.download_and_extract(self._job.module_dir, str(self.folder))
        if (self.folder / self.name).is_file() or self.is_package():
            return
        held = ", ".join(sorted(os.listdir(self.folder))[:10]) or "nothing"
        why = (
            " The submitted code is unpacked only if the image leaves that folder empty." if was_baked else ""
        )
        raise JobFailedError(f"The entry point {self.name} is not in {self.folder}, which holds {held}.{why}")

    def install(self) -> None:
        targets = ["."] if self.is_package() else []
        # The container is thrown away, so pip may write to a Python that Debian manages.
        variables = {"PIP_BREAK_SYSTEM_PACKAGES": "1", **os.environ}
        if self.is_python() and modules.has_requirements(str(self.folder)):
            targets += ["-r", "requirements.txt"]
            if os.environ.get(modules.CA_REPOSITORY_ARN_ENV):
                variables["PIP_INDEX_URL"] = modules._get_codeartifact_index()
        if targets:
            what = shlex.join(["pip", "install", *targets])
            log(what)
            command = [sys.executable, "-m", "pip", "install", *targets]
            self._supervisor.run(what, command, variables, str(self.folder))

    def run(self, extra_variables: Mapping[str, str]) -> None:
        variables = self.environment(extra_variables)
        self._supervisor.run(
            self.name, self.command(), variables, str(self.folder), is_wrapper=not self.is_python()
        )

    def command(self, *python_arguments: str) -> list[str]:
        """Return the command, and log it. A shell script takes no `python_arguments`."""
        arguments = mapping.to_cmd_args(self._job.hyperparameters)
        if self.is_package():
            module = re.sub(r"\.py$", "", self.name).replace("/", ".")
            program = [sys.executable, *python_arguments, "-m", module]
        elif self.is_python():
            program = [sys.executable, *python_arguments, self.name]
        else:
            _make_runnable(self.folder / self.name)
            # Through sh, a file with no #! line runs as a shell script.
            program = ["/bin/sh", "-c", 'exec "$0" "$@"', f"./{self.name}"]
        log(f"running {shlex.join([self.name, *arguments])}")
        return [*program, *arguments]

    def environment(self, extra_variables: Mapping[str, str]) -> dict[str, str]:
        search_path = filter(None, [str(self.folder), os.environ.get("PYTHONPATH")])
        return {
            **os.environ,
            # A hyperparameter's name may hold "=", which a variable's cannot.
            **{name: value for name, value in self._job.to_env_vars().items() if "=" not in name},
            "PYTHONPATH": os.pathsep.join(search_path),
            **extra_variables,
        }

    def require_module(self, module: str, needed_by: str, remedy: str) -> None:
        """Ask a new Python, which sees what the script will see."""
        look = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
        if subprocess.run([sys.executable, "-c", look], env=self.environment({})).returncode:
            raise JobFailedError(
                f"{needed_by} needs {module}, which {sys.executable} does not have. {remedy}"
            )

    def is_package(self) -> bool:
        return not self.name.endswith(".sh") and (self.folder / "setup.py").exists()

    def is_python(self) -> bool:
        return self.name.endswith(".py") or self.is_package()


def _checked_name(name: object) -> str:
    if not name:
        raise JobFailedError(
            "No training script was given. Pass entry_point to the estimator (the hyperparameter "
            "sagemaker_program), or set SAGEMAKER_PROGRAM in the image."
        )
    if not _NAME.fullmatch(str(name)) or {".", ".."} & set(str(name).split("/")):
        raise JobFailedError(
            f"The entry point {name!r} is not allowed. Use a path inside the source folder that is made of "
            "letters, digits and . _ + - / and starts with neither - nor /."
        )
    return str(name)


def _make_runnable(path: Path) -> None:
    with path.open("rb") as stream:
        first_line = stream.readline(256)
    if first_line.startswith(b"#!") and first_line.endswith(b"\r\n"):
        raise JobFailedError(
            f"{path.name} has Windows (CRLF) line ends, so it cannot start. Save it with LF."
        )
    if not os.access(path, os.X_OK):
        path.chmod(0o755)


def _give_tuning_trial_its_own_model_dir(job: environment.Environment) -> None:
    """The trials of a tuning job all get one model_dir, and would overwrite each other there."""
    model_dir = job.hyperparameters.get("model_dir")
    is_shared = isinstance(model_dir, str) and not model_dir.startswith("/opt/ml")
    if is_shared and "_tuning_objective_metric" in environment.read_hyperparameters():
        job.hyperparameters["model_dir"] = f"{model_dir}/{job.job_name}/model"
