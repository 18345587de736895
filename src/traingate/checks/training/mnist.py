"""MNIST must be learned in each framework, by a model that is then loaded and tried on held-out digits."""

from functools import partial
from typing import TYPE_CHECKING

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, finding, raise_findings
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import require_completed
from traingate.checks.evidence.mnist_jobs import leading_framework, one_host, two_hosts
from traingate.checks.evidence.mnist_models import mnist_models, require_accuracy
from traingate.checks.evidence.trainable import obstacle_to_mnist, trainable
from traingate.frameworks import FRAMEWORKS
from traingate.verdict.records import Finding

if TYPE_CHECKING:
    from traingate.probes.models import LoadedModel

_LEARNERS = [each for each in FRAMEWORKS if each.mnist]


@check(
    "training.mnist",
    "MNIST reaches its accuracy on one host",
    remedy="Read the job's log, and check that the framework and NumPy are versions that go together.",
    needs=[partial(mnist_models, one_host(each)) for each in _LEARNERS],
)
def test_mnist(subject: Subject) -> str:
    """In script mode, trains MNIST in each of TensorFlow, PyTorch, transformers, XGBoost and scikit-learn that the
    image has. Each saved model is then loaded in the image and tried on 1,000 held-out digits. The check fails if a
    job does not complete, or a model does not load or scores under `thresholds.mnist_accuracy` (90% by default). The
    key is the model's path, or the framework's name if there is no model to try."""
    leading_framework(subject)
    notes, logs = [], []
    findings: list[Finding] = []
    for framework in trainable(subject):
        mode = one_host(framework)
        try:
            require_completed(mode(subject), f"MNIST in {framework.title}")
            notes.append(f"{framework.title} {require_accuracy(subject, mnist_models(mode, subject))}")
        except Failed as fault:
            findings += fault.findings or [finding(framework.name, fault.problem, fault.remedy, harm=True)]
            logs.append(fault.logs)
    untried = [it for each in _LEARNERS if (it := obstacle_to_mnist(subject, each)) and it.could_not_check]
    raise_findings(findings, logs="\n\n".join(filter(None, logs)))
    if untried:
        raise untried[0]
    return ", ".join(notes)


def _two_host_models(subject: Subject) -> list["LoadedModel"]:
    return mnist_models(two_hosts(leading_framework(subject)), subject)


@check(
    "training.two-hosts",
    "MNIST reaches its accuracy on two hosts with no distribution",
    remedy="Read the job's log. Each host must get its own SM_CURRENT_HOST, and the same SM_HOSTS.",
    needs=[_two_host_models],
)
def test_two_hosts(subject: Subject) -> str:
    """In script mode, runs an MNIST script on two hosts that each train by themselves, and only the first saves its
    model. The check fails as `training.mnist` does. It uses one framework: the first in that check's list that the
    image has, or the baseline's if the image has that one too. For TensorFlow, the script runs in graph mode and
    saves a checkpoint."""
    require_completed(two_hosts(leading_framework(subject))(subject), "MNIST in two-hosts mode")
    return require_accuracy(subject, _two_host_models(subject))
