"""Accuracy, time and size against the last release."""

import math
import re

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import CouldNotCheck, NotRun, Warned, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.last_release import baseline_of, both_jobs, compare
from traingate.checks.evidence.main_job import Origin, has_own_job, main_job, run_main_job
from traingate.checks.evidence.main_log import main_notes
from traingate.checks.evidence.mnist_jobs import one_host
from traingate.images.layers import measure
from traingate.jobs.result import JobResult
from traingate.text import human_size

_SMALL = 50
"""A value is small below one over this, and may then worsen only in proportion to its size."""
_NOISE = 1e-6


def _directions(subject: Subject) -> dict[str, int]:
    """Each metric to compare: 1 where more is better, -1 where less is, 0 where nothing says."""
    if not has_own_job(subject):
        return {"test_accuracy": 1}
    directions = {} if subject.policy.metrics else {"accuracy": 1}
    for name, rules in subject.policy.metrics.items():
        words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        is_accuracy = words & {"accuracy", "acc"} and not words & {"loss", "error", "err", "drop", "gap"}
        has_one_limit = (rules.min is None) != (rules.max is None)
        directions[name] = (1 if rules.max is None else -1) if has_one_limit else 1 if is_accuracy else 0
    return directions


def _worst(subject: Subject, result: JobResult, name: str, direction: int) -> float | None:
    """Among the hosts' last values, as they were printed."""
    last = main_notes(subject).last_values
    if name in last.abandoned:
        raise NotRun(f"The regex of {name} was given up (contract.metrics).", stopped_by="contract.metrics")
    values = [each.value for each in last.of.get(name, {}).values()]
    if not values:
        return result.metrics.get(name)
    return min(values, key=lambda value: direction * value if math.isfinite(value) else -math.inf)


def _allowed_change(share: float, old: float, new: float) -> float:
    usual = share * max(1, abs(old))
    return min(usual, max(share * _SMALL * min(abs(old), abs(new)), _NOISE)) if old else usual


@check(
    "baseline.accuracy",
    "accuracy has not dropped since the last release",
    remedy="Look at the packages that changed. If the job is not seeded, seed it, or raise "
    "thresholds.baseline_accuracy_drop.",
    needs=[both_jobs],
)
def test_accuracy(subject: Subject) -> str:
    """Fails if a metric is worse than in the baseline's job by more than `thresholds.baseline_accuracy_drop`. By
    default that allows 0.02, or 2% of a value above 1, and less for a value under 0.02. If the main job is
    traingate's MNIST, the metric is its accuracy. Otherwise it is each of the policy's metrics whose better
    direction is known: one with only a `min` or only a `max`, or with the word `accuracy` or `acc` in its name. Any
    metric that is no longer logged as a number fails too. If the policy has no metrics, an `accuracy=` in the log is
    compared, and can only warn. The key is the metric's name."""
    old_job, new_job = both_jobs(subject)
    guessed = has_own_job(subject) and not subject.policy.metrics
    findings, compared = [], []
    for name, direction in _directions(subject).items():
        old = _worst(baseline_of(subject), old_job, name, direction)
        new = _worst(subject, new_job, name, direction)
        is_number = new is not None and math.isfinite(new)
        if old is None or not math.isfinite(old) or (is_number and not direction):
            continue
        allowed = _allowed_change(subject.policy.thresholds.baseline_accuracy_drop, old, new or 0)
        worse = not is_number or round(direction * (old - (new or 0)), 12) > round(allowed, 12)
        now = "not logged" if new is None else f"{new:g}"
        compare("baseline.accuracy", name, f"{old:g}", now, worse=worse)
        compared.append(f"{name} {old:g} to {now}")
        if worse:
            leeway = f"; it may worsen by {allowed:g}" if is_number else ""
            findings.append(finding(name, f"{name} was {old:g} and is {now}{leeway}.", harm=not guessed))
    raise_findings(findings)
    if not compared:
        raise CouldNotCheck(
            "The baseline's job logs no metric of which it is known whether more is better.",
            "Declare one under [metrics] in the policy, with a `min` or a `max`.",
        )
    return ", ".join(compared)


def _is_slower(subject: Subject, old: float, new: float) -> bool:
    limits = subject.policy.thresholds
    return new > old * limits.baseline_time_ratio + limits.baseline_time_allowance_seconds


@shared
def job_times(subject: Subject) -> tuple[float, float]:
    old, new = (result.seconds for result in both_jobs(subject))
    origin, _, framework = main_job(subject)
    if _is_slower(subject, old, new) and origin is not Origin.PROBE:
        # Noise only ever adds time, so the faster of two runs is the truer one.
        again = (
            one_host(framework).run(subject, "mnist-again")
            if framework
            else run_main_job(subject, "main-again")
        )
        new = min(new, again.seconds) if again.succeeded else new
    return old, new


@check(
    "baseline.time",
    "the job is not much slower than in the last release",
    remedy="Compare the two logs for where the time goes, or raise thresholds.baseline_time_ratio.",
    needs_alone=[job_times],
)
def test_time(subject: Subject) -> str:
    """Times the main job in each image, while the gate runs nothing else. By default it warns if this image takes
    more than 1.5 times as long as the baseline, plus 5 s for noise (`thresholds.baseline_time_ratio` and
    `thresholds.baseline_time_allowance_seconds`). A job that seems too slow is run once more, unless it is a probe
    job, and the faster run counts."""
    old, new = job_times(subject)
    worse = _is_slower(subject, old, new)
    compare("baseline.time", "job time", f"{old:.1f} s", f"{new:.1f} s", worse=worse)
    if worse:
        raise Warned(f"The job takes {new:.1f} s; in the baseline it took {old:.1f} s.")
    return f"{old:.1f} s to {new:.1f} s"


@check(
    "baseline.size",
    "the image is not much larger than the last release",
    remedy="`docker history` shows which step grew. If that is meant, raise thresholds.baseline_size_ratio.",
)
def test_size(subject: Subject) -> str:
    """Warns if the image's unpacked size is more than `thresholds.baseline_size_ratio` times the baseline's, which
    is 1.25 by default."""
    old, new = measure(baseline_of(subject).image).size, measure(subject.image).size
    worse = new > old * subject.policy.thresholds.baseline_size_ratio
    compare("baseline.size", "image size", human_size(old), human_size(new), worse=worse)
    if worse:
        raise Warned(f"The image grew from {human_size(old)} to {human_size(new)}.")
    return f"{human_size(old)} to {human_size(new)}"
