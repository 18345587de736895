"""Why a `serve` that did not come up may still not be a fault of the image."""

import re

from traingate.causes.symptoms import NETWORK_ERROR
from traingate.checks.core.outcomes import CheckEnded, CouldNotCheck, Inconclusive, Warned
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.own_serve import OwnServe
from traingate.checks.evidence.serve_file import is_listed_by_package
from traingate.checks.serve.other_arguments import has_no_use_for_serve, says_it_does_not_serve
from traingate.checks.serve.setting import no_own_serve, serving_image, why_foreign
from traingate.checks.serve.trial import Trial, last_line, wants_gpu
from traingate.daemon.containers import why_no_gpu

_FATAL_IMPORT = re.compile(r"^ModuleNotFoundError: ", re.MULTILINE)
_NOT_FOUND = re.compile(r"not found|No module named|No such file|Cannot find module|no package called")
# The SDK adds these to the artifact and the variables only as it deploys.
_OF_THE_SDK = re.compile(r"/opt/ml/model/code\b|the module inference\b")
_SDK_VARIABLES = ("SAGEMAKER_PROGRAM", "SAGEMAKER_SUBMIT_DIRECTORY")
_UNSET = re.compile(r"KeyError: '[A-Z][A-Z0-9_]+'|[A-Z0-9]: (unbound variable|parameter (null or )?not set)")
_NAME = r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b"
_ASKS_FOR_A_VARIABLE = re.compile(
    rf"{_NAME}.{{0,40}}(?i:not set|unset|must be|required|missing|not defined|empty)"
    rf"|(?i:\bset|missing|variable|needs?|requires?)\b.{{0,30}}{_NAME}|^\S+: (line )?\d+: {_NAME}: "
)
_STILL_RUNNING = ("loopback", "other-port", "bad-ping", "too-slow")
_DESCRIBE_IT = "Describe the endpoint under [serve] in the policy"


def excuse(subject: Subject, own: OwnServe | None, trial: Trial) -> CheckEnded | None:
    """`own` is None if the policy describes the endpoint, which leaves few excuses."""
    fault = trial.start_fault
    assert fault
    if own and (why := _why_not_its_own(subject, own, trial)):
        return no_own_serve(why)
    if own and not own.is_sure and fault.cause in ("other-port", "too-slow"):
        problem = f"The ENTRYPOINT may not know `serve`. {fault.problem}"
        return CouldNotCheck(problem, f"{_DESCRIBE_IT}.", logs=trial.log)
    if _fails_anywhere(fault.cause, trial.log) and not (own and _OF_THE_SDK.search(fault.problem)):
        return None
    if foreign := why_foreign(subject):
        problem = f"`serve` did not come up. {foreign.problem}"
        return (CouldNotCheck if own else Inconclusive)(problem, foreign.remedy, logs=trial.log)
    if fault.cause in ("other-port", "read-only-model", "too-deep"):
        return None
    image = serving_image(subject)
    if wants_gpu(subject, image) and why_no_gpu(image.id) and fault.cause != "missing-file":
        remedy = "This is a GPU image and it got no GPU. Check it on a machine that has one."
        return (Warned if own else Inconclusive)(fault.problem, remedy, logs=trial.log)
    if own and (remedy := what_it_may_lack(subject, own, fault.problem, trial.log)):
        return Warned(fault.problem, remedy, logs=trial.log)
    return None


def _fails_anywhere(cause: str, log: str) -> bool:
    """Whatever its artifact, its variables and its machine. A log may also name a module that it can do without."""
    if cause == "missing-module":
        return bool(_FATAL_IMPORT.search(log) or _NOT_FOUND.search(last_line(log)))
    return cause in ("cannot-start", "loopback")


def _why_not_its_own(subject: Subject, own: OwnServe, trial: Trial) -> str:
    if own.file and is_listed_by_package(subject.image, own.file):
        return f"{own.file.path} came with a package."
    if trial.start_fault and trial.start_fault.cause in _STILL_RUNNING:
        return ""
    if words := says_it_does_not_serve(trial.log):
        return f"Asked to serve, it says: {words}"
    if not own.is_sure and has_no_use_for_serve(subject, trial):
        return "It treats that argument like any other."
    return ""


def what_it_may_lack(subject: Subject, own: OwnServe, problem: str, log: str) -> str:
    """Return the remedy, if a real deployment may give the server what it did not get here."""
    reads_sdk_variable = any(
        name in own.text and name not in subject.image.environment for name in _SDK_VARIABLES
    )
    says_so = _UNSET.search(log) or _ASKS_FOR_A_VARIABLE.search(last_line(log))
    if reads_sdk_variable or says_so or _OF_THE_SDK.search(problem):
        return f"It may only lack what a deployment gives it. {_DESCRIBE_IT}, with serve.environment."
    if NETWORK_ERROR.search(log) and not subject.policy.job.network:
        return "It reached for the network, which it gets only with job.network = true in the policy."
    return ""
