"""What the gate tells its caller while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from traingate.verdict.records import Attempt, CheckResult, ImageRecord, JobRecord


@dataclass(frozen=True)
class GateStarted:
    image: ImageRecord
    check_ids: tuple[str, ...]
    """The built-in checks that will run. A team's own tests come after them."""
    policy_path: str | None = None


@dataclass(frozen=True)
class CheckStarted:
    id: str


@dataclass(frozen=True)
class CheckFinished:
    result: CheckResult


@dataclass(frozen=True)
class JobStarted:
    name: str


@dataclass(frozen=True)
class JobFinished:
    job: JobRecord


@dataclass(frozen=True)
class Retrying:
    attempt: Attempt


@dataclass(frozen=True)
class ServerAwaited:
    name: str
    state: str
    """Our own words, never the image's."""
    limit_seconds: float


Event = ServerAwaited | GateStarted | CheckStarted | CheckFinished | JobStarted | JobFinished | Retrying
Progress = Callable[[Event], None]
"""Called from several threads, but never from two at once. Logs and problems may still hold secrets."""
