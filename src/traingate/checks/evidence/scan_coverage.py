"""Hold what a scan says that it looked at against what the image holds."""

import re
from collections.abc import Iterator

from traingate.checks.core.subject import Subject
from traingate.checks.evidence.survey import layer_scan
from traingate.images.files import ImageFiles
from traingate.scans.records import UNFILTERED, Gap, Scan

_PACKAGE_DATABASES = ("/var/lib/dpkg/status", "/lib/apk/db/installed", "/var/lib/rpm")


def uncovered(subject: Subject, scan: Scan) -> Iterator[Gap]:
    if not (scan.assumed_distribution or scan.silent_on):
        return
    with ImageFiles(subject.image) as files:
        if "system" in scan.silent_on and any(map(files.stat, _PACKAGE_DATABASES)):
            yield Gap(f"{scan.scanner} did not look up the packages of the image's distribution.", UNFILTERED)
        if "python" in scan.silent_on and any(map(files.stat, _records_of_pip(subject))):
            yield Gap(f"{scan.scanner} did not look up the image's Python packages.", UNFILTERED)
        if (
            (assumed := scan.assumed_distribution)
            and (real := _distribution(files))
            and _differ(assumed, real)
        ):
            yield Gap(
                f"{scan.scanner} took the image for {assumed}, and it is {real}.",
                "Scan it again, and let the scanner find the distribution.",
            )


def _records_of_pip(subject: Subject) -> list[str]:
    """A distribution's own Python packages have no RECORD, and scanners count them as the system's."""
    paths = (path for same_size in layer_scan(subject).paths_by_size.values() for path in same_size)
    return [path for path in paths if path.endswith(".dist-info/RECORD")]


def _distribution(files: ImageFiles) -> str:
    text = (files.read("/etc/os-release") or b"").decode(errors="replace")
    fields = dict(re.findall(r"^(ID|VERSION_ID)=[\"']?([\w.-]+)", text, re.MULTILINE))
    return ":".join(filter(None, map(fields.get, ("ID", "VERSION_ID"))))


def _differ(assumed: str, real: str) -> bool:
    """Either may go on to a point release."""
    shorter, longer = sorted((f"{assumed.lower()}.", f"{real}."), key=len)
    return not longer.startswith(shorter)
