"""Read `grype --output json`."""

from collections.abc import Iterator
from dataclasses import replace

from traingate.scans.document import Node
from traingate.scans.identity import NamedImage, digests_in, id_given
from traingate.scans.records import SUPPRESSED, UNFILTERED, Database, Fix, Gap, Match, Rating, Scan
from traingate.text import some

_NO_FIX = ("not-fixed", "wont-fix", "unknown", "")
_UPDATE = "Run `grype db update`, and scan again."
# The provider in Grype's database that has each distribution's advisories.
_PROVIDERS = {
    "alpine": "alpine", "amazonlinux": "amazon", "debian": "debian", "redhat": "rhel", "ubuntu": "ubuntu",
}  # fmt: skip


def read_grype(report: Node) -> Scan:
    descriptor = report["descriptor"]
    status = descriptor["db"]["status"] or descriptor["db"]  # Before schema 6, the status stood alone.
    matches = (*map(_match, report["matches"].required()), *_ignored(report["ignoredMatches"]))
    alerts = [alert["type"].text() for entry in report["alertsByPackage"] for alert in entry["alerts"]]
    return Scan(
        scanner="Grype",
        image=_image(report["source"]),
        matches=matches,
        scanned=descriptor["timestamp"].time(),
        databases=(Database(built=status["built"].time(), has_matched=bool(matches)),),
        unfinished=_unusable(descriptor["db"], status),
        blind_spots=tuple(_blind_spots(descriptor, report["distro"]["name"].text())),
        silent_on=frozenset(["system"] if "distro" in report and not report["distro"]["name"] else []),
        assumed_distribution=descriptor["configuration"]["distro"].text(),
        is_past_end_of_life="distro-eol" in alerts,
    )


def _unusable(database: Node, status: Node) -> Gap | None:
    if status["error"] or status["valid"].value is False:
        return Gap("Grype says that its database is not valid.", _UPDATE)
    return Gap("Grype's database is empty.", _UPDATE) if database["providers"].value == {} else None


def _blind_spots(descriptor: Node, distribution: str) -> Iterator[Gap]:
    if excluded := descriptor["configuration"]["exclude"].texts():
        yield Gap(f"Grype was told to leave out {some(excluded)}.", UNFILTERED)
    held = descriptor["db"]["providers"].fields()  # Before schema 6, a report does not list them.
    needed = filter(None, [_PROVIDERS.get(distribution), "github"])  # GitHub has Python's advisories.
    if held and (missing := [name for name in needed if name not in held]):
        yield Gap(f"Grype's database has no advisories from {some(missing)}.", _UPDATE)


def _image(source: Node) -> NamedImage:
    if source["type"].text() != "image":
        return NamedImage()
    target = source["target"]
    # From a CycloneDX or SPDX SBOM, Grype takes the SBOM's name and version of the image, and no more.
    return NamedImage(
        ids=digests_in(target["imageID"].text())
        or id_given(target["userInput"].text(), target["manifestDigest"].text()),
        manifests=digests_in(target["manifestDigest"].text(), *target["repoDigests"].texts()),
        layers=tuple(layer["digest"].text() for layer in target["layers"]),
    )


def _match(entry: Node) -> Match:
    vulnerability, related = entry["vulnerability"], list(entry["relatedVulnerabilities"])
    state, versions = vulnerability["fix"]["state"].text(), vulnerability["fix"]["versions"].texts()
    is_unfixed = "fix" in vulnerability and state in _NO_FIX
    elsewhere = max((Rating.named(other["severity"].text()) for other in related), default=Rating.UNRATED)
    return Match(
        id=vulnerability["id"].required().text(),
        related=frozenset(other["id"].required().text() for other in related),
        rating=Rating.named(vulnerability["severity"].text()) or elsewhere,
        package=entry["artifact"]["name"].text(),
        version=entry["artifact"]["version"].text(),
        fix=Fix.AVAILABLE if state == "fixed" or versions else Fix.NONE if is_unfixed else Fix.UNSTATED,
        fixed_in=", ".join(versions),
        exploited=any(record["knownExploited"] for record in (vulnerability, *related)),
    )


def _ignored(entries: Node) -> Iterator[Match]:
    for entry in entries:
        rules = list(entry["appliedIgnoreRules"])
        if any(map(_is_for_kernel_headers, rules)):
            continue
        # --only-notfixed and its like narrow the view, and pass no judgement on a vulnerability.
        is_filtered = all(rule["fix-state"] and not rule["vulnerability"] for rule in rules)
        yield replace(_match(entry), excuse="" if is_filtered else SUPPRESSED)


def _is_for_kernel_headers(rule: Node) -> bool:
    """Grype's own rules: a container has the kernel's headers, but not its flaws."""
    upstream = rule["package"]["upstream-name"].text()
    return rule["match-type"].text() == "exact-indirect-match" and upstream.startswith(("linux", "kernel"))
