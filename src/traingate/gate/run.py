"""Run the gate: resolve the images, run the checks and the team's tests, and return the verdict."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from traingate.checks.core.catalogue import Check, all_checks, known_checks
from traingate.checks.core.dispatcher import Dispatcher, Service
from traingate.checks.core.loop import run_checks
from traingate.checks.core.pool import Pool, if_begun
from traingate.checks.core.subject import Subject
from traingate.checks.core.whole_logs import WholeLogs
from traingate.checks.evidence.golden_replays import policy_goldens
from traingate.checks.evidence.kind import kind_of
from traingate.checks.evidence.main_job import check_request, main_job
from traingate.checks.evidence.profile import profile
from traingate.checks.evidence.survey import layer_scan
from traingate.checks.serve.setting import check_serving, serving_image
from traingate.daemon.groups import ContainerGroup
from traingate.daemon.health import require_fit_to_judge
from traingate.daemon.shutdown import uninterrupted
from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError, UsageError
from traingate.files import digest_of
from traingate.gate.check_list import TEAM_RUN
from traingate.gate.image_record import identity_of
from traingate.gate.job_command import job_command
from traingate.gate.kept_files import Keeper
from traingate.gate.ledger import Ledger
from traingate.gate.team_tests import RUN, run_team_tests
from traingate.images.identity import Image, resolve_image
from traingate.policy.mistakes import unknown_name_hint
from traingate.policy.reading import read_policy
from traingate.policy.rules import TEAM_GROUP, Policy, covers
from traingate.verdict.progress import CheckFinished, GateStarted, Progress
from traingate.verdict.proof import steps_to_proof
from traingate.verdict.records import CheckResult, Comparison, ImageRecord, Verdict


def check_image(
    image: str | Image,
    *,
    policy: Policy | None = None,
    baseline: str | Image | None = None,
    only: Sequence[str] = (),
    progress: Progress | None = None,
    service: Service | None = None,
    pytest_options: Sequence[str] = (),
    baseline_evidence: Callable[[], Mapping[str, bytes]] = dict,
    evidence: dict[str, bytes] | None = None,
    keeper: Keeper | None = None,
) -> Verdict:
    """Nothing is pulled. `pytest_options` are for the team's own tests.

    `evidence` is filled with the files whose digests the verdict holds, as they were when they were judged.
    """
    policy = policy or Policy()
    started = datetime.now(UTC)
    check_selection(only, policy)
    require_fit_to_judge()
    candidate = resolve_image(image) if isinstance(image, str) else image
    previous = resolve_image(baseline) if isinstance(baseline, str) else baseline
    ledger = Ledger(policy, _command(candidate, previous, policy))
    for settings in (
        candidate.environment,
        previous.environment if previous else {},
        policy.job.environment,
        policy.job.hyperparameters,
        policy.serve.environment,
    ):
        ledger.redactor.learn_settings(settings)
    chosen = [entry for entry in all_checks() if not _why_left_out(entry.id, only, policy)]
    pool = Pool(progress)
    with Workspace() as workspace, ContainerGroup() as containers:
        subject = Subject(
            image=candidate,
            policy=policy,
            pool=pool,
            workspace=workspace,
            dispatcher=Dispatcher(pool, service, WholeLogs(workspace.folder("logs")) if keeper else None),
            evidence={} if evidence is None else evidence,
        )
        if previous:
            subject.baseline = replace(
                subject, image=previous, is_baseline=True, stored_evidence=baseline_evidence
            )
        check_request(subject)
        policy_goldens(subject)  # A damaged one is a mistake in the policy, to be reported now.
        serves = any(entry.group == "serve" for entry in chosen)
        server = _serving_record(subject, ledger) if serves else None
        try:
            comparisons = _run(subject, chosen, only, ledger, pytest_options)
            records = _record(subject), _record(subject.baseline) if subject.baseline else None
            repeat = job_command(subject, _policy_path(policy))
        finally:
            with uninterrupted():
                pool.close(containers.kill)
        kept = keeper.keep(subject.dispatcher, ledger.results, ledger.redactor) if keeper else {}
    order = {entry.id: position for position, entry in enumerate(all_checks())}
    ledger.results.sort(key=lambda result: order.get(result.id, len(order)))
    left_out = [entry.id for entry in all_checks() if entry not in chosen]
    steps = steps_to_proof(ledger.found, left_out=left_out, refused_to_start=_refused_to_start(subject))
    return Verdict(
        image=records[0],
        baseline=records[1],
        serving_image=server,
        checks=tuple(map(ledger.cleared, ledger.results)),
        jobs=tuple(map(ledger.cleared, sorted(subject.dispatcher.records, key=lambda job: job.started))),
        comparisons=tuple(map(ledger.cleared, comparisons)),
        started=started,
        ended=datetime.now(UTC),
        policy_digest=policy.digest,
        policy_path=_policy_path(policy),
        only=tuple(only),
        # A narrowed run cannot know whether the checks that it left out need their waivers.
        unused_waivers=() if only else ledger.judge.unused_waivers,
        expired_waivers=ledger.judge.expired_waivers,
        proven=tuple(claim for claim, step in steps.items() if not step),
        unproven={claim: ledger.redactor(step) for claim, step in steps.items() if step},
        lowered={ledger.redactor(name): setting for name, setting in policy.lowered(ledger.found).items()},
        evidence={name: digest_of(content) for name, content in sorted(subject.evidence.items())},
        job_command=ledger.redactor(repeat),
        kept=kept,
    )


def load_policy(path: Path | None = None) -> Policy:
    return read_policy(path, known_checks())


def check_selection(only: Sequence[str], policy: Policy) -> None:
    for name in only:
        if hint := unknown_name_hint(name, policy, known_checks()):
            raise UsageError(f"--only names {name!r}, which is no check or group.", hint)


def _run(
    subject: Subject,
    chosen: Sequence[Check],
    only: Sequence[str],
    ledger: Ledger,
    pytest_options: Sequence[str],
) -> list[Comparison]:
    def settle(found: CheckResult) -> CheckResult:
        result = ledger.add(found)
        subject.pool.announce(CheckFinished(ledger.cleared(result)))
        return result

    image, policy = subject.image, subject.policy
    subject.pool.announce(
        GateStarted(
            ImageRecord(reference=image.reference, id=image.id),
            tuple(c.id for c in chosen),
            _policy_path(policy),
        )
    )
    subject.pool.start(lambda: profile(subject))
    comparisons = run_checks(subject, chosen, settle)
    if survey := if_begun(layer_scan, subject):
        for credential in survey.credentials:
            ledger.redactor.add(credential.secret)
    titles = {entry.id: entry.title for entry in all_checks() if entry not in chosen}
    if policy.tests:
        names = [name for name in only if covers(TEAM_GROUP, name)]
        if (only and not names) or policy.severity_of(RUN) == "off":
            titles[RUN] = TEAM_RUN["title"]
        else:
            for found in run_team_tests(subject, names, ledger.results, pytest_options):
                if reason := _why_left_out(found.id, (), policy):
                    found = CheckResult(id=found.id, title=found.title, outcome="skipped", problem=reason)
                settle(found)
    for check_id, title in titles.items():
        reason = _why_left_out(check_id, only, policy)
        ledger.add(CheckResult(id=check_id, title=title, outcome="skipped", problem=reason), selected=False)
    for name in (*policy.required, *only):
        if not any(covers(name, result.id) for result in ledger.results):
            problem = "No test of that name ran."
            remedy = "Correct the name in `required` or --only. `pytest --collect-only -q` lists the names."
            settle(CheckResult(id=name, outcome="skipped", required=True, problem=problem, remedy=remedy))
    return comparisons


def _why_left_out(check_id: str, only: Sequence[str], policy: Policy) -> str:
    if only and not any(covers(name, check_id) for name in only):
        return "Not selected by --only."
    return "Turned off by the policy." if policy.severity_of(check_id) == "off" else ""


def _refused_to_start(subject: Subject) -> bool:
    """The trace of the start path stops where it is not sure, and a job may have gone further."""
    main = if_begun(main_job, subject)
    return any(
        host.start_error or host.exit_code in (126, 127) for host in (main.result.hosts if main else ())
    )


def _serving_record(subject: Subject, ledger: Ledger) -> ImageRecord | None:
    check_serving(subject)
    image = serving_image(subject)
    ledger.redactor.learn_settings(image.environment)
    return None if image.id == subject.image.id else identity_of(image)


def _record(subject: Subject) -> ImageRecord:
    record = replace(identity_of(subject.image), kind=if_begun(kind_of, subject) or "")
    with suppress(TraingateError):  # The checks that needed these facts have reported it.
        return replace(
            record, frameworks=profile(subject).frameworks, gpu=bool(profile(subject).gpu_evidence)
        )
    return record


def _policy_path(policy: Policy) -> str | None:
    if policy.path is None:
        return None
    return os.devnull if policy.path == Path(os.devnull) else os.path.relpath(policy.path)


def _command(image: Image, baseline: Image | None, policy: Policy) -> list[str]:
    """It names the tag, as its use is to try again after a rebuild."""
    path = _policy_path(policy)
    return [
        *("traingate", "check", image.reference),
        *(("--config", path) if path else ()),
        *(("--baseline", baseline.reference) if baseline else ()),
    ]
