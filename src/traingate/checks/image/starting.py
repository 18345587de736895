"""The service must be able to start the image, and to stop it."""

import shlex

from traingate.checks.core.catalogue import STARTS, check
from traingate.checks.core.outcomes import Failed, NotApplicable, Warned, finding, raise_findings
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.kind import takes_probes
from traingate.checks.evidence.start import start_path, traced_start
from traingate.images.start.signals import signal_barriers
from traingate.images.start.trace import StartFault
from traingate.images.start.wrappers import INITS, name_of


@check(
    STARTS, "`train` can start", remedy="Make `docker run IMAGE train` start your program.", essential=True
)
def test_starts(subject: Subject) -> str:
    """Follows the ENTRYPOINT, or else `train` on PATH, through the image's files. It runs nothing, so the image
    needs no shell and no Python. It fails if a program, script, interpreter, dynamic loader or user is missing, if a
    file's permissions are wrong, if a script has CRLF line ends or no #! line, or if a program is built for another
    architecture. No job is run after such a failure."""
    try:
        steps = traced_start(subject)
    except StartFault as fault:
        raise Failed(fault.problem, fault.remedy) from fault
    return shlex.join([steps[0].path, *steps[0].command[1:]])


@check(
    "image.signals",
    "nothing on the way to the program holds back SIGTERM",
    remedy="In a script, start the next program with `exec`. Write a shell-form ENTRYPOINT as a JSON list. To "
    "replace sagemaker-training's `train`, run `traingate build --onto IMAGE`.",
)
def test_signals(subject: Subject) -> None:
    """Reads the programs that start `train`, and looks for one that would not pass SIGTERM on: a shell-form
    ENTRYPOINT, a wrapper script with no `exec` or `trap`, or AWS's toolkit. That is a warning, and a failure if the
    policy sets `job.spot` or `job.checkpoints` (key `barrier`). In script mode this is left to `contract.sigterm`,
    which sends a real signal. The check also warns if the ENTRYPOINT is tini (`tini`), or the STOPSIGNAL is not
    SIGTERM (`stop-signal`)."""
    if not (steps := start_path(subject)):
        raise NotApplicable(f"`train` cannot start ({STARTS}).", stopped_by=STARTS)
    barriers, findings = list(signal_barriers(steps)), []
    if barriers and not takes_probes(subject):
        findings.append(finding("barrier", "\n".join(barriers), harm=subject.policy.job.is_interruptible))
    if name_of(steps[0].command) in INITS[:2]:
        problem = "The ENTRYPOINT is tini, which AWS's guide rules out for training images."
        findings.append(finding("tini", problem, "Make your own program the ENTRYPOINT.", harm=False))
    stop_signal = str(subject.image.config.get("StopSignal") or "SIGTERM")
    if stop_signal.upper().removeprefix("SIG") not in ("TERM", "15"):
        problem = f"The image asks to be stopped with {stop_signal}, but the service promises SIGTERM."
        remedy = "Handle SIGTERM, and drop the STOPSIGNAL instruction."
        findings.append(finding("stop-signal", problem, remedy, harm=False))
    raise_findings(findings)
    if barriers:
        raise NotApplicable("The image runs scripts, so contract.sigterm tries a real signal.")


@check(
    "image.user",
    "the image runs as root",
    remedy="Drop the USER instruction, or confirm on the service that this user can save a model.",
)
def test_user(subject: Subject) -> None:
    """Warns if the image's USER is not root, as AWS does not promise that any other user may write to
    /opt/ml/model."""
    user = subject.image.user.partition(":")[0]
    if user not in ("", "0", "root"):
        raise Warned(
            f"The image runs as {user}, who may be unable to write the folders that the service mounts."
        )
