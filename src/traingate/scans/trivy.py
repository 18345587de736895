"""Read `trivy image --format json`."""

import re

from traingate.policy.shapes import ShapeError
from traingate.scans.document import Node
from traingate.scans.identity import NamedImage, digests_in
from traingate.scans.records import Database, Fix, Gap, Match, PackageKind, Rating, Scan

_SCHEMA = 2
_RESULTS: dict[PackageKind, str] = {"system": "os-pkgs", "python": "python-pkg"}
# Where Trivy's name for a distribution is not its ID in /etc/os-release.
_RELEASE_IDS = {
    "alma": "almalinux", "amazon": "amzn", "cbl-mariner": "mariner", "centos-stream": "centos",
    "oracle": "ol", "redhat": "rhel", "slem": "sle-micro",
}  # fmt: skip
_UNRELEASED = Gap(
    "Trivy has no advisories for Debian testing or unstable.",
    "Build on a stable release, or use a scanner that covers this one.",
)


def read_trivy(report: Node) -> Scan:
    if report["SchemaVersion"].count() != _SCHEMA:
        raise ShapeError(report["SchemaVersion"].place, f"must be {_SCHEMA}")
    metadata = report["Metadata"]
    entries = [entry for result in report["Results"] for entry in result["Vulnerabilities"]]
    database = Database(
        built=report["Trivy"]["Server"]["VulnerabilityDB"]["UpdatedAt"].time(),
        newest_record=max(
            filter(None, (entry["LastModifiedDate"].time() for entry in entries)), default=None
        ),
        has_matched=bool(entries),
    )
    # Trivy gives a result for each kind of package that it met, even if it found nothing there.
    met = {result[key].text() for result in report["Results"] for key in ("Class", "Type")}
    is_unreleased = metadata["OS"]["Name"].text().endswith("/sid")
    return Scan(
        scanner="Trivy",
        image=NamedImage(
            ids=digests_in(metadata["ImageID"].text()),
            manifests=digests_in(*metadata["RepoDigests"].texts()),
            # Taken from an SBOM, they are in the alphabet's order.
            some_layers=frozenset(metadata["DiffIDs"].texts()),
        ),
        matches=tuple(map(_match, entries)),
        scanned=report["CreatedAt"].time(),
        databases=(database,),
        blind_spots=(_UNRELEASED,) if is_unreleased else (),
        silent_on=frozenset(kind for kind, name in _RESULTS.items() if name not in met),
        assumed_distribution="" if is_unreleased else _distribution(metadata["OS"]),
        is_past_end_of_life=bool(metadata["OS"]["EOSL"]),
    )


def _distribution(system: Node) -> str:
    """`--distro` replaces what Trivy found, and the report does not say that it was given."""
    family, release = system["Family"].text(), system["Name"].text()
    number = re.search(r"\d[\w.]*", release)  # As in "2 (Karoo)" and "22.04-ESM".
    return ":".join(filter(None, [_RELEASE_IDS.get(family, family), number[0] if number else release]))


def _match(entry: Node) -> Match:
    fixed_in = entry["FixedVersion"].text()
    return Match(
        id=entry["VulnerabilityID"].required().text(),
        # The others, such as DSA-5678-1, are advisories that each mend several vulnerabilities.
        related=frozenset(name for name in entry["VendorIDs"].texts() if name.startswith(("GHSA-", "MAL-"))),
        rating=Rating.named(entry["Severity"].text()),
        package=entry["PkgName"].text(),
        version=entry["InstalledVersion"].text(),
        fix=Fix.AVAILABLE if fixed_in or entry["Status"].text() == "fixed" else Fix.NONE,
        fixed_in=fixed_in,
    )
