"""Find the addresses that a container listens on, with no program in it."""

import ipaddress
import struct
from pathlib import Path

from traingate.daemon.client import connect, docker_errors

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_LISTENING = "0A"
_DOCKER_RESOLVER = ipaddress.ip_address("127.0.0.11")


def listeners(container: str) -> list[tuple[Address, int]] | None:
    """None if the container's processes cannot be seen from here, as in a virtual machine."""
    with docker_errors("inspect a container"):
        process = Path("/proc", str(connect().inspect_container(container)["State"]["Pid"]))
    try:
        if container.encode() not in (process / "mountinfo").read_bytes():
            return None
        tables = [table.read_text() for table in (process / "net").glob("tcp*")]
    except OSError:
        return None
    return [found for table in tables for found in parse_table(table) if found[0] != _DOCKER_RESOLVER]


def parse_table(table: str) -> list[tuple[Address, int]]:
    """Read /proc/net/tcp or tcp6, where an address is 32-bit words in the machine's own byte order."""
    found = []
    for _, local, _, state, *_ in map(str.split, table.splitlines()[1:]):
        if state == _LISTENING:
            digits, _, port = local.partition(":")
            words = [int(digits[start : start + 8], 16) for start in range(0, len(digits), 8)]
            address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
            found.append((getattr(address, "ipv4_mapped", None) or address, int(port, 16)))
    return found
