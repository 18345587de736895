"""What a known cause consists of."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from traingate.causes.failure import Failure, Kind

Facts = Mapping[str, object] | None
"""Words for a row's problem and remedy. None if the evidence does not fit."""
Evidence = Callable[[Failure, re.Match[str]], Facts]


@dataclass(frozen=True, kw_only=True)
class Cause:
    name: str
    kinds: tuple[Kind, ...]
    symptom: str
    """A regex. Its named groups may stand in `problem` and `remedy`, as may what `evidence` returns."""
    seen_in: Literal["error", "ending"] = "error"
    evidence: Evidence | None = None
    problem: str
    remedy: str
    last_resort: bool = False
    """It is told only if no other cause fits."""
    of_the_request: bool = False
    """Other inputs or settings may mend it, with the image as it is."""
