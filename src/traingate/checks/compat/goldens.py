"""Models that were recorded earlier must load here, and give the same outputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import (
    CouldNotCheck,
    Failed,
    Inconclusive,
    NotApplicable,
    finding,
    raise_findings,
)
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.golden_replays import lacking_framework, policy_goldens, replays
from traingate.checks.evidence.profile import require_framework, require_python_starts
from traingate.frameworks.tensorflow import TENSORFLOW
from traingate.verdict.records import Finding

if TYPE_CHECKING:
    from traingate.goldens import Replay


def _require_replayed(results: Sequence["Replay"], also: Sequence[Finding] = ()) -> str:
    unexcused = [result for result in results if not result.passed and not result.known_break]
    if also or any(result.outcome != "not-run" for result in unexcused):
        faults = [finding(each.golden.name, each.problem, each.remedy, harm=True) for each in unexcused]
        raise_findings([*also, *faults])
    if unexcused:
        raise Inconclusive("\n".join(result.problem for result in unexcused), unexcused[0].remedy)
    passed = sum(result.passed for result in results)
    if not passed:
        raise CouldNotCheck("This TensorFlow is older than every golden that traingate ships.")
    excused = len(results) - passed
    return f"{passed} replayed" + (f"; {excused} are known not to load on this runtime" if excused else "")


@check(
    "compat.bundled",
    "traingate's goldens replay, where this runtime should load them",
    remedy="Check that TensorFlow, Keras and h5py are versions that go together.",
    needs=[replays],
)
def test_bundled(subject: Subject) -> str:
    """Replays the TensorFlow and Keras goldens that come with traingate, and fails if one does not load or does not
    give its recorded outputs. A golden that is known not to load on the image's versions, such as a Keras 3 file on
    Keras 2, is excused. The key is the golden's name. The check is skipped if the image has no TensorFlow."""
    require_framework(subject, TENSORFLOW)
    return _require_replayed(replays(subject)[0])


@check(
    "compat.goldens",
    "the team's goldens replay",
    remedy="Keep the version that the model needs, or save the model again and record a new golden.",
    needs=[replays],
)
def test_goldens(subject: Subject) -> str:
    """Fails unless every golden that the policy lists under `goldens` loads in the image and gives its recorded
    outputs. The key is the golden's name. The check is skipped if the policy lists none."""
    if not subject.policy.goldens:
        raise NotApplicable("The policy lists no goldens.")
    require_python_starts(subject, Failed)
    orphans = [
        finding(
            golden.name,
            f"The policy lists {golden.name}, and the image has no {lack} to load it with.",
            harm=True,
        )
        for golden in policy_goldens(subject)
        if (lack := lacking_framework(subject, golden))
    ]
    return _require_replayed(replays(subject)[1], orphans)
