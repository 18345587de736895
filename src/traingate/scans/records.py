"""What a scan says, in words that are the same for every scanner."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, IntEnum
from typing import Literal

from traingate.scans.identity import NamedImage
from traingate.scans.packages import Package

PackageKind = Literal["system", "python"]
UNFILTERED = "Scan the whole image, with no filter on paths or kinds of package, and use waivers instead."
SUPPRESSED = "The scanner was told to ignore it."


class Rating(IntEnum):
    UNRATED = 0
    NEGLIGIBLE = 1
    LOW = 2
    MEDIUM = 3
    HIGH = 4
    CRITICAL = 5

    @classmethod
    def named(cls, word: str) -> "Rating":
        name = word.strip().upper()
        return cls.__members__.get(_SYNONYMS.get(name, name), cls.UNRATED)

    @property
    def word(self) -> str:
        return self.name.lower()


_SYNONYMS = {"INFORMATIONAL": "NEGLIGIBLE", "MODERATE": "MEDIUM", "IMPORTANT": "HIGH"}


class Fix(Enum):
    AVAILABLE = "available"
    NONE = "none"
    UNSTATED = "unstated"


@dataclass(frozen=True, kw_only=True)
class Match:
    """One vulnerability in one package."""

    id: str
    related: frozenset[str] = frozenset()
    """The other ids that the scanner gives with it."""
    rating: Rating
    package: str
    version: str
    fix: Fix
    fixed_in: str = ""
    exploited: bool = False
    excuse: str = ""
    """A sentence on why it cannot reject the image, whatever its rating."""

    @property
    def names(self) -> frozenset[str]:
        """An advisory that covers several CVEs is not another name for any of them."""
        names = self.related | {self.id}
        return names if sum(map(is_cve, names)) <= 1 else frozenset({self.id})


def is_cve(name: str) -> bool:
    return name.startswith("CVE-")


@dataclass(frozen=True, kw_only=True)
class Database:
    ecosystem: str = ""
    """Empty if the scanner has one database for all packages."""
    built: datetime | None = None
    newest_record: datetime | None = None
    """Of the records that matched. Neither the database nor the scan can be older."""
    has_matched: bool = False


@dataclass(frozen=True)
class Gap:
    """A reason why a scan may lack vulnerabilities that the image has."""

    problem: str
    remedy: str


@dataclass(frozen=True, kw_only=True)
class Scan:
    scanner: str
    image: NamedImage
    matches: tuple[Match, ...]
    scanned: datetime | None = None
    databases: tuple[Database, ...] = ()
    """Each one that the scan needed."""
    unfinished: Gap | None = None
    """The scanner itself says that this is no whole result."""
    blind_spots: tuple[Gap, ...] = ()
    """What it found holds, but it did not look everywhere."""
    silent_on: frozenset[PackageKind] = frozenset()
    """Kinds of package that it met none of, which is a blind spot if the image has some."""
    assumed_distribution: str = ""
    """NAME:VERSION that its packages were looked up under, if that may not be the image's own."""
    listed_packages: frozenset[Package] | None = None
    """Given if the packages that it looked up are all that says what was scanned."""
    is_past_end_of_life: bool = False
    """The image's distribution no longer gets advisories."""
