"""Two hosts must train one MNIST model together, in each way that the image has a launcher for."""

import math
import re
from functools import partial

from traingate.bundled import MNIST_DIR
from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, Inconclusive, Warned, raise_findings
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import require_completed
from traingate.checks.evidence.launchers import lack_for
from traingate.checks.evidence.mnist_jobs import METRICS, Mode, distributed, written_by
from traingate.checks.evidence.mnist_models import low_scores, mnist_artifact, mnist_models, require_accuracy
from traingate.container_paths import MODEL_FOLDER
from traingate.daemon.containers import Mount
from traingate.frameworks.distributions import MIRRORED, MPI, PARAMETER_SERVER, TORCHRUN
from traingate.frameworks.records import Distribution
from traingate.images.packages import run_python
from traingate.jobs.result import JobResult
from traingate.probes.runner import copy_for_container

_WEIGHTS_SUM = re.compile(r"weights_sum=(\d+\.\d+);")
_SET_TF_CONFIG = (
    "The launcher must set TF_CONFIG on each host, as that of `traingate build` does, or "
    "sagemaker-tensorflow-training with "
    "SAGEMAKER_TRAINING_MODULE=sagemaker_tensorflow_container.training:main."
)


def require_cooperation(subject: Subject, mode: Mode) -> JobResult:
    result, distribution = mode(subject), mode.distribution
    try:
        require_completed(result, f"MNIST in {mode.name} mode")
        stepped = [host for host, steps in written_by(result, "steps.json").items() if steps > 0]
        if distribution and len(stepped) < mode.hosts:
            raise Failed(
                f"With {distribution.switch}, the hosts trained as separate copies: the saved model holds the "
                f"steps of {', '.join(stepped) or 'no host'} alone."
            )
        _require_same_weights(result)
    except Failed as error:
        if not distribution:
            raise
        ending = Failed if subject.policy.job.distribution == mode.name else Warned
        if lack := lack_for(subject, distribution):
            raise ending(f"The image has no {lack}. {error.problem}") from error
        for known in distribution.breaks:
            if any(re.search(known.sign, host.log_tail) for host in result.hosts):
                raise ending(
                    f"{known.cause}, so no {distribution.title} job can run.", known.remedy
                ) from error
        raise
    return result


def _require_same_weights(result: JobResult) -> None:
    """Hosts that each keep a copy of the model read different digits, so only shared gradients keep them equal."""
    sums = [float(found[1]) for host in result.hosts if (found := _WEIGHTS_SUM.search(host.log_tail))]
    if sums and not math.isclose(min(sums), max(sums), rel_tol=1e-5):
        raise Failed(
            "The hosts took their steps together but ended with different weights, so they shared no gradients.",
            "Check that TensorFlow and Keras are versions that go together, and that nothing patches them.",
        )


def _train_together(subject: Subject, distribution: Distribution) -> str:
    mode = distributed(distribution)
    result = require_cooperation(subject, mode)
    note = (
        require_accuracy(subject, mnist_models(mode, subject)) if mode.framework else _rescore(subject, mode)
    )
    if not distribution.processes_per_host:
        return note
    size, wanted = (
        written_by(result, "world.json").get("size", 0),
        mode.hosts * distribution.processes_per_host,
    )
    if size != wanted:
        raise (Failed if size < wanted else Warned)(
            f"The job asked for {distribution.processes_per_host} on each of {mode.hosts} hosts, and its world "
            f"had {size} ranks, not {wanted}.",
            "Have the launcher start sagemaker_mpi_num_of_processes_per_host processes on every host.",
        )
    return f"{size} ranks on {mode.hosts} hosts, {note}"


def _rescore(subject: Subject, mode: Mode) -> str:
    """Only its own script can predict with a model that belongs to no framework."""
    archive, folder = mnist_artifact(subject, mode), subject.folder("scoring")
    if archive is None:
        raise Failed(f"MNIST in {mode.name} mode completed, and saved no model.")
    mounts = [
        Mount(archive.extract(folder / "model"), MODEL_FOLDER),
        Mount(copy_for_container(mode.data, folder / "data"), "/opt/ml/input/data/training"),
        Mount(copy_for_container(MNIST_DIR / mode.script, folder / mode.script), "/.traingate/score.py"),
    ]
    policy = subject.policy
    with subject.dispatcher.slot():
        done = run_python(
            subject.image,
            ["/.traingate/score.py", "--evaluate"],
            environment=policy.job.environment,
            mounts=mounts,
            timeout=policy.thresholds.probe_seconds,
        )
    if done.timed_out:
        raise Inconclusive(
            "Scoring the saved weights did not end in time.", "Raise thresholds.probe_seconds."
        )
    if not (found := re.search(METRICS["test_accuracy"], done.stdout)):
        raise Failed(f"Scoring the saved weights ended with {done.ending}.", logs=done.stderr[-20_000:])
    raise_findings(low_scores(subject, {archive.names[0]: float(found[1])}))
    return f"accuracy {float(found[1]):.1%}"


@check(
    "training.parameter-server",
    "two hosts train MNIST together through parameter servers",
    remedy=_SET_TF_CONFIG,
    needs=[partial(mnist_models, distributed(PARAMETER_SERVER))],
)
def test_parameter_server(subject: Subject) -> str:
    """In script mode, trains MNIST in TensorFlow on two hosts with parameter servers. The check fails unless the
    saved model holds training steps from both hosts and reaches `thresholds.mnist_accuracy`. If the image has no
    launcher for this, as with plain sagemaker-training, that is only a warning, unless the policy's
    `job.distribution` asks for parameter servers."""
    return _train_together(subject, PARAMETER_SERVER)


@check(
    "training.mirrored",
    "two hosts train MNIST together as mirrored workers",
    remedy=_SET_TF_CONFIG,
    needs=[partial(mnist_models, distributed(MIRRORED))],
)
def test_mirrored(subject: Subject) -> str:
    """In script mode, trains MNIST in TensorFlow on two mirrored workers. The check fails unless both hosts take
    training steps and end with the same weights, and the model reaches `thresholds.mnist_accuracy`. If the image has
    no launcher for this, that is only a warning, unless the policy's `job.distribution` asks for mirrored
    workers."""
    return _train_together(subject, MIRRORED)


@check(
    "training.torchrun",
    "two hosts train MNIST together under torch_distributed",
    remedy="Run `traingate build --onto IMAGE`, or use sagemaker-pytorch-training with "
    "SAGEMAKER_TRAINING_MODULE=sagemaker_pytorch_container.training:main.",
    needs=[partial(mnist_models, distributed(TORCHRUN))],
)
def test_torchrun(subject: Subject) -> str:
    """In script mode, trains MNIST in PyTorch with two ranks, one on each host. Each rank sees only half of the ten
    digits, so the model reaches `thresholds.mnist_accuracy` only if both contribute. Too few ranks or too low an
    accuracy fails, and too many ranks warn. An image with no launcher for this is skipped, and one whose torchrun is
    too old for its Python gets a warning. Both of those fail if the policy's `job.distribution` asks for
    torchrun."""
    return _train_together(subject, TORCHRUN)


@check(
    "training.mpi",
    "two hosts train MNIST together under MPI",
    remedy="Run `traingate build --onto IMAGE`, whose launcher needs no ssh. AWS's toolkit needs Open MPI 4, and "
    "an sshd with host keys that lets root in from the other hosts.",
    needs=[distributed(MPI)],
)
def test_mpi(subject: Subject) -> str:
    """In script mode, trains MNIST with four MPI ranks, two on each host. Each rank sees only a quarter of the
    digits, and the model must reach `thresholds.mnist_accuracy`. Too few ranks fail, and too many warn. An image
    that lacks Open MPI, mpi4py, NumPy or a launcher for MPI is skipped, unless the policy's `job.distribution` asks
    for MPI. With AWS's toolkit this job is slow, as the toolkit sleeps for a minute."""
    return _train_together(subject, MPI)
