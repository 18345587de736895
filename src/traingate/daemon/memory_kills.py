"""Learn whether the kernel killed a container's process for lack of memory.

Docker hears of such a kill and of the exit separately. If the exit comes first, Docker 20.10 never sets
`OOMKilled`, and later versions set it late. The kill is then known only from the daemon's events.
"""

import signal
from datetime import datetime

from traingate.daemon.client import connect, hang_up

_SECONDS_FOR_LATE_NEWS = 0.5


def ran_out_of_memory(container: str, exit_code: int) -> bool:
    """Only a container that ended by SIGKILL is worth a wait."""
    if exit_code == 0:
        return False
    if connect().inspect_container(container)["State"]["OOMKilled"]:
        return True
    return hears_of_memory_kill(container, _SECONDS_FOR_LATE_NEWS if exit_code == 128 + signal.SIGKILL else 0)


def hears_of_memory_kill(container: str, seconds: float) -> bool:
    """Read the container's past events, and new ones for that long, until one explains a kill."""
    # The clock of a daemon in a virtual machine can be far from ours.
    now = datetime.fromisoformat(connect().info()["SystemTime"]).timestamp()
    events = connect().events(  # type: ignore[call-overload]  # The API takes fractions of a second.
        since=1,  # All that the daemon remembers.
        until=now + seconds,
        filters={"container": container, "event": ["oom", "kill"]},
        decode=True,
    )
    try:
        for event in events:
            if event["Action"] == "oom":
                return True
            if event["Actor"]["Attributes"].get("signal") == str(signal.SIGKILL.value):
                return False
        return False
    finally:
        hang_up(events)
