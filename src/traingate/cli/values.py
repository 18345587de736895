"""Read the values of flags that several commands have."""

import argparse
import re

from traingate.errors import UsageError


def pairs_of(items: list[str] | None, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items or ():
        name, equals, value = item.partition("=")
        if not name or not equals or (not value and flag == "--input"):
            raise UsageError(f"{flag} {item!r} lacks a name or a value.", f"Write it as {flag} NAME=VALUE.")
        if name in pairs:
            raise UsageError(f"{flag} {name} is given twice.", "Keep one of them.")
        pairs[name] = value
    return pairs


def size_in_bytes(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([kmg])i?)?b?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; write it as 512m or 2g")
    return int(float(match[1]) * 1024 ** " kmg".index(match[2] or " "))
