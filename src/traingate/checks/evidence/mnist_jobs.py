"""The MNIST jobs that a script-mode image gets: one for each framework, and one for each distribution."""

import json
import tarfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traingate.bundled import MNIST_DIR
from traingate.checks.core.outcomes import Failed, NotApplicable
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import OPTIONS, declared_metrics, request_for, run_request, watched
from traingate.checks.evidence.kind import require_scripts_run
from traingate.checks.evidence.launchers import lack_for
from traingate.checks.evidence.main_log import main_notes
from traingate.checks.evidence.trainable import main_framework, obstacle_to_mnist
from traingate.container_paths import MODEL_FOLDER
from traingate.frameworks import FRAMEWORKS
from traingate.frameworks.distributions import DISTRIBUTIONS
from traingate.frameworks.records import Distribution, Framework
from traingate.jobs.result import JobResult

METRICS = {
    "loss": r"(?<![a-z_])loss[=:] ?([0-9.]+)",
    "test_loss": r"test_loss=([0-9.]+);",
    "test_accuracy": r"test_accuracy=([0-9.]+);",
}
_CHOOSE_A_SCRIPT = ("SAGEMAKER_PROGRAM", "SAGEMAKER_SUBMIT_DIRECTORY")


@dataclass(frozen=True)
class Mode:
    """One way to train. Calling it runs the job, once for each subject."""

    name: str
    script: str
    framework: Framework | None
    hosts: int = 2
    distribution: Distribution | None = None

    @property
    def check_id(self) -> str:
        return f"training.{self.name if self.hosts > 1 else 'mnist'}"

    @property
    def data(self) -> Path:
        return MNIST_DIR / ("data" if self.hosts == 1 else "data-distributed")

    def is_main_job(self, subject: Subject) -> bool:
        return (
            self.hosts == 1
            and not subject.policy.job.is_described
            and self.framework is main_framework(subject)
        )

    def __call__(self, subject: Subject) -> JobResult:
        return subject.pool.once((self, subject), self.name, lambda: self.run(subject, self.name))

    def run(self, subject: Subject, name: str) -> JobResult:
        self.require_applies(subject)
        is_main_job = self.is_main_job(subject)
        settings = self.distribution.mnist_hyperparameters if self.distribution else {}
        request = request_for(
            subject,
            script=MNIST_DIR / self.script,
            inputs={"training": self.data},
            hyperparameters={"model_dir": MODEL_FOLDER, **settings},
            # The frameworks were found with these variables, and may need them.
            environment={
                k: v for k, v in subject.policy.job.environment.items() if k not in _CHOOSE_A_SCRIPT
            },
            hosts=self.hosts,
            metrics=METRICS | (declared_metrics(subject) if is_main_job else {}),
        )
        options = watched(main_notes(subject)) if is_main_job and name == self.name else OPTIONS
        return run_request(subject, name, request, options=options)

    def require_applies(self, subject: Subject) -> None:
        require_scripts_run(subject)
        is_wanted = subject.policy.job.distribution == self.name
        if self.framework and (obstacle := obstacle_to_mnist(subject, self.framework)):
            raise obstacle
        if not self.distribution or self.distribution.expected:
            return
        if lack := lack_for(subject, self.distribution):
            if not is_wanted:
                raise NotApplicable(f"The image has no {lack}.")
            if lack in self.distribution.packages:
                raise Failed(f"The policy asks for {self.distribution.title}, and the image has no {lack}.")


def one_host(framework: Framework) -> Mode:
    assert framework.mnist
    script = framework.mnist.script
    return Mode(script.removesuffix(".py").replace("_", "-"), script, framework, hosts=1)


def two_hosts(framework: Framework) -> Mode:
    assert framework.mnist
    return Mode("two-hosts", framework.mnist.two_host_script or framework.mnist.script, framework)


def distributed(distribution: Distribution) -> Mode:
    return Mode(distribution.name, distribution.script, distribution.framework, distribution=distribution)


def leading_framework(subject: Subject) -> Framework:
    """As `main_framework`, but the check ends, with the best reason, if there is none."""
    require_scripts_run(subject)
    if framework := main_framework(subject):
        return framework
    obstacles = [obstacle_to_mnist(subject, each) for each in FRAMEWORKS if each.mnist]
    raise next(
        (each for each in obstacles if each and each.could_not_check),
        NotApplicable("The image has no framework for which there is an MNIST script."),
    )


def two_host_modes(subject: Subject) -> list[Mode]:
    framework = main_framework(subject)
    return [*map(distributed, DISTRIBUTIONS.values()), *([two_hosts(framework)] if framework else [])]


def written_by(result: JobResult, name: str) -> dict[str, Any]:
    """A JSON file among the output data of an MNIST job. Empty if it is not there."""
    if result.output_path is None:
        return {}
    with tarfile.open(result.output_path) as archive, suppress(KeyError):
        if stream := archive.extractfile(name):
            return dict(json.load(stream))
    return {}
