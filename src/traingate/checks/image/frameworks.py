"""Each framework that the image holds must import, and work."""

import re
from functools import partial

from traingate.checks.core.catalogue import check
from traingate.checks.core.dispatcher import LOG_CHARACTERS
from traingate.checks.core.outcomes import CouldNotCheck, NotApplicable, finding, raise_findings
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.golden_replays import computed_before_replays
from traingate.checks.evidence.profile import profile, require_python_starts
from traingate.daemon.containers import CannotStartError
from traingate.frameworks import FRAMEWORKS
from traingate.frameworks.records import Framework
from traingate.probes.runner import ProbeCrashError, run_probe
from traingate.probes.tasks import reference
from traingate.text import gist

_KNOWN = [each for each in FRAMEWORKS if each.trains]
_NO_DRIVER = re.compile(r"libcuda\.so|libnvidia-ml\.so")


def _trial(framework: Framework, subject: Subject) -> dict[str, str]:
    """Each has a container of its own: two sound frameworks can crash each other in one process."""

    def run() -> dict[str, str]:
        policy = subject.policy
        try:
            with subject.dispatcher.slot():
                return run_probe(
                    subject.image.id,
                    "traingate.probes.inside.computing",
                    reference(framework),
                    environment=policy.job.environment,
                    timeout=policy.thresholds.probe_seconds,
                )
        except ProbeCrashError as crash:
            if crash.out_of_memory or not crash.progress:
                raise
            return {
                **crash.progress,
                "error": f"Python ends with {crash.ending}.",
                "traceback": crash.log_tail,
            }
        except CannotStartError as error:
            raise CouldNotCheck(error.problem) from error

    if not profile(subject).holds(framework) or profile(subject).why_no_probes:
        return {}
    if computed_before_replays(framework, subject):
        return {}
    return subject.pool.once((_trial, framework, subject), f"import of {framework.title}", run)


@check(
    "image.frameworks",
    "each framework imports and computes",
    remedy="Install it again in one `pip install` with NumPy, and see what the Dockerfile deletes afterwards. "
    "If no job uses it, take it out of the image.",
    needs=[partial(_trial, each) for each in _KNOWN],
)
def test_frameworks(subject: Subject) -> str:
    """Imports each of TensorFlow, PyTorch, transformers, XGBoost, scikit-learn, JAX and ONNX Runtime that the
    image holds, with the Python and the variables that jobs get, and has it work out a known answer on the CPU.
    PyTorch must also hand a tensor to NumPy, and torchvision and torchaudio must import if they are there. The
    key is the framework's name."""
    require_python_starts(subject)
    found = profile(subject)
    if not (held := list(filter(found.holds, _KNOWN))):
        raise NotApplicable("The image holds no framework that traingate knows.")
    if found.why_no_probes:
        raise CouldNotCheck(found.why_no_probes)
    names = {each: f"{each.title} {found.frameworks.get(each.name, '')}".strip() for each in held}
    failures = {each: answer for each in held if "error" in (answer := _trial(each, subject))}
    broken = {each: answer for each, answer in failures.items() if not _NO_DRIVER.search(answer["error"])}
    verbs = {"import": "cannot be imported", "compute": "imports, but cannot compute"}
    raise_findings(
        (
            finding(each.name, f"{names[each]} {verbs[answer['step']]}: {gist(answer['error'])}", harm=True)
            for each, answer in broken.items()
        ),
        logs="\n\n".join(answer["traceback"] for answer in broken.values())[-LOG_CHARACTERS:],
    )
    for each in failures:
        raise CouldNotCheck(
            f"{names[each]} imports only where there is an NVIDIA driver, and this check runs with none.",
            "Have the policy's job use it, on a machine with a GPU.",
        )
    return ", ".join(names.values())
