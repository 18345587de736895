"""The scans and the SBOM that the policy names, each read once and shown to be of the right image."""

from dataclasses import dataclass

from traingate.checks.core.outcomes import NotRun
from traingate.checks.core.subject import Subject
from traingate.errors import UsageError
from traingate.files import read_limited
from traingate.images.digests import own_digests
from traingate.images.identity import Image
from traingate.policy.rules import VulnerabilityRules
from traingate.scans.document import MAX_BYTES
from traingate.scans.identity import NamedImage
from traingate.scans.reading import read_scan
from traingate.scans.records import Scan
from traingate.scans.sbom import Sbom, read_sbom
from traingate.text import some
from traingate.verdict import SBOM_NAME, SCAN_NAME

_WHERE = "Write it before the gate runs. Its path starts from the policy's folder."


@dataclass(frozen=True)
class ScanFiles:
    scan: Scan | None
    sbom: Sbom | None
    contents: dict[str, bytes]
    """The very bytes that were read, by their names as evidence."""


def scan_files(subject: Subject, rules: VulnerabilityRules) -> ScanFiles:
    scan, sbom, contents = None, None, {}
    scan_name, sbom_name = f"the scan {rules.report}", f"the SBOM {rules.sbom}"
    try:
        if rules.report:
            contents[SCAN_NAME] = _content(subject, rules.report, scan_name)
            scan = read_scan(contents[SCAN_NAME], scan_name)
        if rules.sbom:
            contents[SBOM_NAME] = _content(subject, rules.sbom, sbom_name)
            sbom = read_sbom(contents[SBOM_NAME], sbom_name)
    except UsageError as error:  # The step that scans has failed, which says nothing of the image.
        raise NotRun(error.problem, error.remedy) from error
    digests = own_digests(subject.image)
    if scan and scan.listed_packages is None:
        _require_of_image(scan.image, scan_name, subject.image, digests)
        # Grype gives the id beside the manifest that it made up, and syft's SPDX gives that manifest alone.
        digests |= scan.image.manifests
    if sbom:
        _require_of_image(sbom.image, sbom_name, subject.image, digests)
    if scan and scan.listed_packages is not None:
        if not sbom:
            raise NotRun(
                f"Nothing ties {scan_name} to this image: {scan.scanner} names none.",
                "Scan with `osv-scanner scan image`, or name the SBOM that it read in vulnerabilities.sbom.",
            )
        if foreign := sorted(map(str, scan.listed_packages.difference(sbom.packages))):
            problem = f"{_capital(scan_name)} is of another image: this one's SBOM lacks {some(foreign)}."
            raise NotRun(problem, "Scan this image again.")
    return ScanFiles(scan, sbom, contents)


def baseline_scan(subject: Subject, rules: VulnerabilityRules) -> Scan | None:
    """It may be of any age. Raises a TraingateError if there is one that cannot be used."""
    if rules.baseline_report:
        name = f"the baseline's scan {rules.baseline_report}"
        content: bytes | None = _content(subject, rules.baseline_report, name)
    else:
        name = "the scan that is stored beside the baseline"
        content = subject.baseline.stored_evidence().get(SCAN_NAME) if subject.baseline else None
    if content is None:
        return None
    scan = read_scan(content, name)
    if scan.unfinished:
        raise UsageError(f"{_capital(name)} is not whole. {scan.unfinished.problem}")
    # What is stored beside an image was tied to it then, perhaps by a digest that this daemon never saw.
    image = subject.baseline.image if subject.baseline and rules.baseline_report else None
    if image and (difference := scan.image.difference(own_digests(image) | {image.id}, image.diff_ids)):
        raise UsageError(f"{_capital(name)} is not of {image.reference}: {difference}.")
    return scan


def _content(subject: Subject, written: str, name: str) -> bytes:
    return read_limited(subject.policy.locate(written), MAX_BYTES, name, _WHERE)


def _require_of_image(named: NamedImage, name: str, image: Image, digests: frozenset[str]) -> None:
    # The id of an index of several platforms proves nothing, but neither is it another image's.
    if difference := named.difference(digests | {image.id}, image.diff_ids):
        raise NotRun(
            f"{_capital(name)} is of another image than {image.id[:19]}: {difference}.",
            "Make it again from this image. For ECR's scan, push or pull the image with this Docker first.",
        )
    if not named.confirms(digests, image.diff_ids):
        how = f"docker:{image.id}" if image.id in digests else f"IMAGE --source-version {min(digests)}"
        raise NotRun(
            f"Nothing ties {name} to this image: it has neither a digest of it nor all of its layers.",
            f"Give the tool this image's digest in place of a tag, as in `syft {how}`. "
            "Trivy takes the digest only from an SBOM of its own, so give it the image.",
        )


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
