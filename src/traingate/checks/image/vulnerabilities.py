"""What a scanner found in the image. The gate scans nothing itself."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import (
    CouldNotCheck,
    NotApplicable,
    NotRun,
    finding,
    noting,
    raise_findings,
)
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.last_release import compare
from traingate.checks.evidence.scan_coverage import uncovered
from traingate.checks.evidence.scan_files import baseline_scan, scan_files
from traingate.checks.evidence.vulnerability_findings import UPGRADE, findings_of, is_new, tally
from traingate.errors import TraingateError
from traingate.policy.rules import VULNERABILITY_CHECK, VulnerabilityRules
from traingate.scans import completeness
from traingate.scans.records import Gap, Scan
from traingate.scans.vulnerabilities import Vulnerability, vulnerabilities_in
from traingate.text import some
from traingate.verdict import SBOM_NAME
from traingate.verdict.records import Finding


@check(
    VULNERABILITY_CHECK,
    "a recent scan of this image shows no grave vulnerability that has a fix",
    remedy=UPGRADE,
)
def test_vulnerabilities(subject: Subject) -> str:
    """Reads the report of Grype, Trivy, osv-scanner or ECR that the policy's `[vulnerabilities]` names, and is
    skipped without that table. A vulnerability that is rated high or critical fails, and `vulnerabilities.fail_on`
    moves that limit. It only warns if the scan says that it has no fix, or marks it as suppressed. One that has no
    rating, or a lower one and a known exploit, warns too. A package that is recorded as malicious fails. The verdict
    is undecided if the scan is stale, incomplete or made with no database, or if it or the SBOM is of another image.
    The key is the vulnerability's id. Warnings about the scan itself have the keys `database-age`, `end-of-life` and
    `baseline-scan`. [Vulnerabilities](vulnerabilities.md) has the rules."""
    rules, now = subject.policy.vulnerabilities, datetime.now(UTC)
    if rules is None:
        raise NotApplicable("The policy has no [vulnerabilities].")
    files = scan_files(subject, rules)
    if files.sbom:
        subject.evidence[SBOM_NAME] = files.contents[SBOM_NAME]
    if (scan := files.scan) is None:
        raise CouldNotCheck("The policy names an SBOM, but no scan.", "Name one in vulnerabilities.report.")
    if gaps := [*filter(None, [scan.unfinished]), *completeness.staleness(scan, now, rules.max_age_days)]:
        raise _undecided(gaps)
    blind_spots = list(completeness.blind_spots(scan, files.sbom, now, rules.max_age_days))
    blind_spots = blind_spots or list(uncovered(subject, scan))
    if blind_spots and not scan.matches:
        raise _undecided(blind_spots)
    subject.evidence.update(files.contents)
    found = vulnerabilities_in(scan.matches)
    known, news = _against_baseline(subject, rules, found)
    cautions = list(_cautions(scan, rules, now))
    if rules.baseline_report and known is None:
        cautions.append(
            finding("baseline-scan", news, "Correct vulnerabilities.baseline_report.", harm=False)
        )
        news = ""
    made = f" on {scan.scanned.date()}" if scan.scanned else ""
    with noting(f"{scan.scanner} found {tally(found)}{made}. {news}".strip()) as note:
        raise_findings(
            [*cautions, *findings_of(found, rules.fail_on, known)],
            otherwise=_undecided(blind_spots) if blind_spots else None,
        )
    return note


def _undecided(gaps: Sequence[Gap]) -> NotRun:
    return NotRun("\n".join(gap.problem for gap in gaps), " ".join(dict.fromkeys(gap.remedy for gap in gaps)))


def _cautions(scan: Scan, rules: VulnerabilityRules, now: datetime) -> Iterator[Finding]:
    for database in completeness.of_unknown_age(scan, now, rules.max_age_days):
        problem = f"The scan does not say how old {completeness.named(scan, database)} was."
        yield finding("database-age", problem, completeness.STAMP, harm=False)
    if scan.is_past_end_of_life:
        problem = (
            "The image's distribution is past its end of life, so its vulnerabilities may go unreported."
        )
        yield finding("end-of-life", problem, "Move to a base image that is still supported.", harm=False)


def _against_baseline(
    subject: Subject, rules: VulnerabilityRules, found: Sequence[Vulnerability]
) -> tuple[set[str] | None, str]:
    """The ids that the baseline had, and a sentence on the rest. Neither changes the verdict."""
    try:
        scan = baseline_scan(subject, rules)
    except TraingateError as error:
        return None, f"Which are new is not known. {error.problem}"
    if scan is None:
        return None, "The baseline has no scan to compare with." if subject.baseline else ""
    known = {name for match in scan.matches for name in match.names}
    new = [each for each in found if is_new(each, known)]
    compare(
        VULNERABILITY_CHECK,
        "vulnerabilities",
        tally(vulnerabilities_in(scan.matches)),
        tally(found),
        worse=bool(new),
    )
    return known, f"New since the baseline's scan: {some([each.id for each in new], 10) or 'none'}."
