"""The installed packages must agree with each other, and with what the image says of itself."""

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import (
    CouldNotCheck,
    Inconclusive,
    NotApplicable,
    Warned,
    finding,
    raise_findings,
)
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.profile import profile, require_python_starts
from traingate.daemon.containers import Completed
from traingate.images.claims import claims_of
from traingate.images.packages import run_python


@shared
def pip_check(subject: Subject) -> Completed:
    found = profile(subject)
    require_python_starts(subject, Warned)
    if not found.python:
        raise NotApplicable("The image has no Python.")
    if "pip" not in found.packages:
        raise NotApplicable("The image has no pip.")
    command = ["-m", "pip", "check", "--disable-pip-version-check", "--no-cache-dir"]
    with subject.dispatcher.slot():
        return run_python(
            subject.image,
            command,
            environment=subject.policy.job.environment,
            user="0",
            timeout=subject.policy.thresholds.probe_seconds,
        )


@check(
    "image.pip-check",
    "the installed packages meet each other's requirements",
    remedy="Install everything in one `pip install`, or from one lock file, so that pip sees every pin.",
    needs=[pip_check],
)
def test_pip_check(subject: Subject) -> str:
    """Runs `pip check` in the image. Each complaint is only a warning, as such images often train all the same. The
    key is the package whose requirement is not met. The check also warns if the image's Python does not start, and
    is skipped if there is no Python or no pip."""
    done = pip_check(subject)
    if done.timed_out:
        raise Inconclusive("`pip check` did not end in time.", "Raise thresholds.probe_seconds.")
    if done.exit_code and not done.stdout.strip():
        raise CouldNotCheck(
            "pip itself does not run in the image.", "Reinstall pip.", logs=done.stderr[-20_000:]
        )
    complaints = filter(str.strip, done.stdout.splitlines() if done.exit_code else ())
    raise_findings(finding(line.split()[0], f"`pip check` says: {line}", harm=False) for line in complaints)
    return f"{len(profile(subject).packages)} packages"


@check(
    "image.labels",
    "the tag and the labels match what is installed",
    remedy="Correct the tag or the label, or pin the version that it names.",
    needs=[profile],
)
def test_labels(subject: Subject) -> str:
    """Reads the versions of Python and of frameworks that the image claims, in a tag such as `2.15.1-gpu-py310` or
    `tf2.15`, or in the labels that AWS or `traingate build` sets. It warns if the image does not have such a
    version, or if a GPU image holds TensorFlow's CPU build. The key is `python`, the framework's name or `gpu`."""
    found = profile(subject)
    claims = claims_of(subject.image)
    installed = {**found.frameworks, **({"python": found.python.version} if found.python else {})}
    faults = [(claim.subject, fault) for claim in claims if (fault := claim.contradiction(installed))]
    if found.gpu_evidence and "tensorflow-cpu" in found.packages and "tensorflow" not in found.packages:
        faults.append(("gpu", f"This is a GPU image, as {found.gpu_evidence}, but it has tensorflow-cpu."))
    raise_findings(finding(key, problem, harm=False) for key, problem in faults)
    if not claims:
        raise NotApplicable("Neither the tag nor the labels name a version of Python or of a framework.")
    return ", ".join(dict.fromkeys(f"{claim.subject} {claim.version}" for claim in claims))
