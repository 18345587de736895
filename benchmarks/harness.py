"""Time rivals in turn within one run, and print their ratio beside the goal."""

import statistics
import time
from collections.abc import Callable, Mapping


def median_seconds(rivals: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Interleave the rounds, so that a noisy moment costs every rival alike."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            started = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - started)
    for name, seconds in times.items():
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}, {rounds} runs"
        print(f"  {name}: {statistics.median(seconds):.2f} s ({spread})", flush=True)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def report(what: str, value: float, *, at_most: float | None = None, at_least: float | None = None) -> None:
    goal = ""
    if at_most is not None:
        goal = f" (goal: at most {at_most}, {'met' if value <= at_most else 'MISSED'})"
    if at_least is not None:
        goal = f" (goal: at least {at_least}, {'met' if value >= at_least else 'MISSED'})"
    print(f"{what}: {value:.2f}{goal}", flush=True)
