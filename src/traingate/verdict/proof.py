"""Work out which of starts, trains, loads and serves a run has shown, and what would show the others."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from traingate.verdict.records import CheckResult, Claim

_JOB = "training.job"
_HARM_TO_TRAINING = ("contract.exit-status", "training.thresholds", "model.inspect")


@dataclass(frozen=True)
class _Grounds:
    needs: tuple[str, ...]
    """Each of these checks must have passed."""
    causes: tuple[str, ...]
    """If one of these failed or broke, that is why the others did not pass."""
    objections: tuple[str, ...] = ()
    """Each of these must have been made where it applies, and at most have warned."""


_GROUNDS: dict[Claim, _Grounds] = {
    "trains": _Grounds(
        needs=(_JOB, "model.present", "training.data", "model.weights"),
        causes=("image.starts", _JOB, *_HARM_TO_TRAINING, "training.clashes"),
        objections=_HARM_TO_TRAINING,
    ),
    "loads": _Grounds(needs=("model.loads",), causes=("image.starts", _JOB, "model.present")),
    "serves": _Grounds(
        needs=("serve.starts", "serve.answers", "serve.uses-model"),
        causes=("image.starts", _JOB, "model.present"),
    ),
}


def steps_to_proof(
    found: Mapping[str, CheckResult], *, left_out: Collection[str], refused_to_start: bool
) -> dict[Claim, str]:
    """Return each claim's missing step, which is empty if the claim is proven.

    `found` is what the checks found before the policy weighed it: no waiver or severity proves anything.
    """
    steps: dict[Claim, str] = {"starts": _step_to_start(found, refused_to_start)}
    for claim, grounds in _GROUNDS.items():
        obstacles = [
            *(name for name in grounds.causes + grounds.needs if found[name].outcome in ("failed", "error")),
            *(name for name in grounds.needs if found[name].outcome != "passed"),
            *(name for name in grounds.objections if name in left_out or found[name].could_not_check),
        ]
        steps[claim] = _step(found[obstacles[0]]) if obstacles else ""
    return steps


def _step_to_start(found: Mapping[str, CheckResult], refused: bool) -> str:
    traced = found["image.starts"]
    if found[_JOB].outcome == "passed" or (traced.outcome == "passed" and not refused):
        return ""
    return _step(found[_JOB] if traced.outcome == "passed" else traced)


def _step(obstacle: CheckResult) -> str:
    if obstacle.outcome == "warned":  # The image may ship, and `verify` shows this without the report.
        remedy = next((found.remedy for found in obstacle.findings if found.remedy), obstacle.remedy)
        return f"{obstacle.id} warned. {remedy}"
    if obstacle.outcome != "skipped":
        return f"Mend what {obstacle.id} reports."
    if obstacle.could_not_check or obstacle.remedy:
        return f"{obstacle.problem} {obstacle.remedy}".strip()
    return f"Run {obstacle.id}. {obstacle.problem}"
