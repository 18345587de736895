"""The words and the order that all reports share."""

import re
from collections import Counter

from traingate.policy.rules import Waiver
from traingate.text import human_size, shortened
from traingate.verdict.records import Attempt, CheckResult, Finding, ImageRecord, Verdict

STATUSES = ("failed", "error", "not run", "warned", "waived", "not checked", "passed", "skipped")
"""Gravest first. A check that is `skipped` is "not run" if it is required, and else "not checked" if it applies."""


def status(check: CheckResult) -> str:
    if check.outcome == "skipped" and (check.required or check.could_not_check):
        return "not run" if check.required else "not checked"
    return check.outcome


def findings(verdict: Verdict) -> list[CheckResult]:
    """Return the checks that a reader has to know about, gravest first."""
    notable = [check for check in verdict.checks if status(check) not in ("not checked", "passed", "skipped")]
    return sorted(notable, key=lambda check: STATUSES.index(status(check)))


def stopped_by_findings(verdict: Verdict) -> list[CheckResult]:
    """Return the checks that were not made because of a finding that the reader is shown."""
    shown = {check.id for check in findings(verdict) if not check.stopped_by}
    return [check for check in verdict.checks if check.outcome == "skipped" and check.stopped_by in shown]


def not_checked(verdict: Verdict) -> list[str]:
    """One sentence for each cause, as one often keeps several checks from being made."""
    causes: dict[tuple[str, str], list[str]] = {}
    stopped = stopped_by_findings(verdict)
    for check in verdict.checks:
        if status(check) == "not checked" and check not in stopped:
            causes.setdefault((check.problem, check.remedy), []).append(check.id)
    said = "\n".join(verdict.unproven.values())
    return [
        f"Could not check {', '.join(ids)}." + ("" if problem in said else f" {problem} {remedy}".rstrip())
        for (problem, remedy), ids in causes.items()
    ]


def proof(verdict: Verdict) -> list[tuple[str, str]]:
    """Each claim, with the step that would show it; that is empty if it was shown."""
    return [*((claim, "") for claim in verdict.proven), *verdict.unproven.items()]


def proof_lines(verdict: Verdict) -> list[str]:
    shown = [f"Proven: {', '.join(verdict.proven) or 'nothing'}"] if proof(verdict) else []
    if "serves" in verdict.proven:  # Only its owner can tell whether that is a prediction.
        shown += [f"Served: {check.note}" for check in verdict.checks if check.id == "serve.answers"]
    claims: dict[str, list[str]] = {}
    for claim, step in verdict.unproven.items():
        claims.setdefault(step, []).append(claim)
    return [*shown, *(f"Not proven: {', '.join(names)}. {step}" for step, names in claims.items())]


def conditions(verdict: Verdict) -> dict[str, str]:
    """What the verdict was reached under."""
    lowered = ", ".join(f"{name} ({setting})" for name, setting in verdict.lowered.items())
    serving = verdict.serving_image
    evidence = ", ".join(f"{name} ({digest[:19]})" for name, digest in verdict.evidence.items())
    return {
        "Policy": verdict.policy_path or "none",
        "Baseline": verdict.baseline.reference if verdict.baseline else "none",
        **({"Serving image": f"{serving.reference} ({serving.id[:19]})"} if serving else {}),
        **({"Evidence": evidence} if evidence else {}),
        **({"Turned off or lowered": lowered} if lowered else {}),
    }


def finding_keys(check: CheckResult, limit: int = 20) -> list[str]:
    """What a waiver can name, and which findings one has accepted."""
    lines = dict.fromkeys(
        f"{found.key} (waived by {found.waiver.owner} until {found.waiver.expires})"
        if found.waiver
        else found.key
        for found in sorted(check.findings, key=lambda found: found.waiver is not None)
        if found.key != check.id
    )
    return [*list(lines)[:limit], *([f"and {len(lines) - limit} more"] if len(lines) > limit else [])]


def unshown_findings(check: CheckResult) -> list[Finding]:
    """Those that its problem leaves out: the waived, the milder and the ones past its limit."""
    shown = {check.problem, *check.problem.split("\n")}
    return [found for found in check.findings if found.problem not in shown]


def counts(verdict: Verdict) -> dict[str, int]:
    found = Counter(map(status, verdict.checks))
    return {name: found[name] for name in STATUSES if found[name]}


def tally(verdict: Verdict) -> str:
    numbers = ", ".join(f"{count} {name}" for name, count in counts(verdict).items())
    return f"{numbers or 'no checks'} in {duration(verdict.seconds)}"


def headline(verdict: Verdict) -> str:
    words = verdict.decision.capitalize()
    if verdict.decision == "approved":
        kinds = {"warned": "warnings", "waived": "waivers"}
        caveats = [noun for outcome, noun in kinds.items() if outcome in counts(verdict)]
        if "waivers" not in caveats and any(check.waivers for check in verdict.checks):
            caveats.append("waivers")
        caveats += ["checks off or lowered"] if verdict.lowered else []
        words += f", with {_listed(caveats)}" if caveats else ""
        words += (
            ", but training is not proven" if "trains" in verdict.unproven and not verdict.partial else ""
        )
    return f"{words} (partial run)" if verdict.partial else words


def reason(verdict: Verdict) -> str:
    if verdict.decision == "rejected":
        return f"{_listed([check.id for check in verdict.with_outcome('failed')])} failed."
    if open_checks := [check.id for check in verdict.checks if check.leaves_undecided]:
        return f"{_listed(open_checks)} gave no answer."
    if verdict.decision == "undecided":
        return "No check passed, so nothing was shown."
    return (
        "No selected check failed."
        if verdict.partial
        else "Every required check ran, and none stops a release."
    )


def notices(verdict: Verdict) -> list[str]:
    """Return what bears on the verdict without being the result of a check."""
    partial = f"This run was narrowed to {', '.join(verdict.only)}. It is no approval to release."
    return [
        *([partial] if verdict.partial else []),
        *(
            f"The waiver of {_waived(w)} by {w.owner} expired after {w.expires}."
            for w in verdict.expired_waivers
        ),
        *(
            f"The waiver of {_waived(w)} by {w.owner} {'matches no finding' if w.finding else 'was not needed'}."
            for w in verdict.unused_waivers
        ),
        *(retry(attempt) for attempt in lost_attempts(verdict)),
    ]


def _waived(waiver: Waiver) -> str:
    return waiver.check + (f" ({waiver.finding})" if waiver.finding else "")


def lost_attempts(verdict: Verdict) -> list[Attempt]:
    """Checks that share a job also share its attempts."""
    distinct = {attempt for check in verdict.checks for attempt in check.attempts}
    return sorted(distinct, key=lambda attempt: (attempt.started, attempt.what))


def retry(attempt: Attempt) -> str:
    return f"Retried {attempt.what} after {duration(attempt.seconds)}: {attempt.problem}"


def waiver_terms(waiver: Waiver) -> str:
    return f"Waived by {waiver.owner} until {waiver.expires}: {waiver.reason}"


def logs_of(verdict: Verdict, check: CheckResult) -> str:
    """Return the check's own log, or else those of the jobs that it judged."""
    if check.logs:
        return check.logs.rstrip()
    judged = [job for job in verdict.jobs if job.name in check.jobs and job.logs.strip()]
    # Reports show a log's end, so the job that is most likely to blame comes last.
    judged.sort(key=lambda job: (not job.baseline, job.status != "Completed"))
    return "\n".join(f"--- {job.name}: {job.status}\n{job.logs.rstrip()}" for job in judged)


def kept_for(verdict: Verdict, check: CheckResult) -> list[str]:
    """Return the kept files of the jobs that the check judged, or of the servers if it is about serving."""
    servers = sorted(verdict.kept.keys() - {job.name for job in verdict.jobs}) if "serve" in check.id else []
    return [path for name in (*servers, *check.jobs) for path in verdict.kept.get(name, ())]


def image_facts(image: ImageRecord) -> str:
    frameworks = [f"{name} {version}" for name, version in image.frameworks.items()]
    size = human_size(image.size) if image.size else ""
    facts = [image.id[:19], image.platform, size, image.kind, "GPU" if image.gpu else "", *frameworks]
    return ", ".join(filter(None, facts))


def prose_and_code(text: str) -> list[tuple[str, bool]]:
    """Split our own sentences at their `backticks`, marking the parts that are code."""
    parts = re.split(r"(?<![^\s(])`([^`\s][^`\n]*)`(?!`)", text)
    return [(part, number % 2 == 1) for number, part in enumerate(parts) if part]


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def last_lines(text: str, count: int, width: int = 300) -> str:
    return "\n".join(shortened(line, width) for line in text.split("\n")[-count:])


def _listed(names: list[str], limit: int = 5) -> str:
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
