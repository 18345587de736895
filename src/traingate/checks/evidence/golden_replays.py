"""Replay traingate's goldens and the team's."""

from contextlib import suppress
from typing import TYPE_CHECKING

from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.profile import profile
from traingate.errors import TraingateError
from traingate.frameworks.records import Framework
from traingate.frameworks.tensorflow import TENSORFLOW

if TYPE_CHECKING:
    from traingate.goldens import Golden, Replay


def policy_goldens(subject: Subject) -> list["Golden"]:
    if not subject.policy.goldens:
        return []
    from traingate.goldens import find_goldens

    return find_goldens([subject.policy.locate(path) for path in subject.policy.goldens])


def lacking_framework(subject: Subject, golden: "Golden") -> str:
    from traingate.goldens.replay import frameworks_of

    framework = frameworks_of(golden)[0]
    return "" if profile(subject).holds(framework) else framework.title


@shared
def replays(subject: Subject) -> tuple[list["Replay"], list["Replay"]]:
    """Ours and the team's, from one container for each framework."""
    wants_ours = _wants_ours(subject)
    theirs = [golden for golden in policy_goldens(subject) if not lacking_framework(subject, golden)]
    if not (wants_ours or theirs):
        return [], []
    from traingate.goldens import bundled_goldens
    from traingate.goldens.replay import replay_each

    ours = bundled_goldens() if wants_ours else []
    with subject.dispatcher.slot():
        done = replay_each(
            subject.image.id,
            [*ours, *theirs],
            compute_first=wants_ours,
            timeout=subject.policy.thresholds.probe_seconds,
            environment=subject.policy.job.environment,
        )
    return done[: len(ours)], done[len(ours) :]


def _wants_ours(subject: Subject) -> bool:
    is_on = subject.policy.severity_of("compat.bundled") != "off"
    return is_on and TENSORFLOW.name in profile(subject).frameworks


def computed_before_replays(framework: Framework, subject: Subject) -> bool:
    """Whether the framework worked out its known answer in the goldens' container, which saves an import."""
    with suppress(TraingateError):  # The goldens' own checks report it.
        return framework is TENSORFLOW and _wants_ours(subject) and replays(subject)[0][0]._computed
    return False
