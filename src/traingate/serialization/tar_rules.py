"""What is safe to unpack. Links are followed on paper, never on disk."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from traingate.serialization.limits import Limits

MemberType = Literal["file", "directory", "symlink", "hardlink", "special"]

_MAX_LINK_HOPS = 40  # As in Linux.
_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 4096
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")


@dataclass(frozen=True)
class Member:
    """One entry of an archive. `ModelArchive.members` holds them."""

    name: str
    """The path in the archive, without `./`."""
    type: MemberType
    """What the entry is. `special` stands for anything else, such as a device or a pipe."""
    size: int = 0
    """A file's size in bytes, once unpacked."""
    sha256: str | None = None
    """The hex digest of the content. None for anything but a file that could be read to its end."""
    link: str | None = None
    """The target of a symbolic or hard link; None for anything else."""
    all_zero: bool = False
    """Whether it is a file with content, every byte of which is zero."""


class Hazard(NamedTuple):
    kind: Literal["unsafe-path", "unsafe-link", "dangling-link", "special-file"]
    name: str
    problem: str


def tidy(name: str) -> str:
    """Drop `./` and doubled slashes. An absolute name stays absolute, so that it shows as what it is."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return ("/" if parts and name[0] == "/" else "") + "/".join(parts)


def limit_problem(name: str, count: int, total_bytes: int, limits: Limits) -> str | None:
    """`count` and `total_bytes` include the member of that name."""
    if count > limits.members:
        return f"There are more than {limits.members:,} members, which is the limit."
    if total_bytes > limits.unpacked_bytes:
        return f"It unpacks to more than {limits.unpacked_bytes:,} bytes, which is the limit."
    if name.count("/") >= limits.depth or len(name) > _MAX_PATH_BYTES:
        return f"{name[:80]}... is over the limit of {limits.depth} folders deep or {_MAX_PATH_BYTES} characters."
    return None


def name_problem(name: str) -> str | None:
    if _ABSOLUTE.match(name) or ".." in re.split(r"[/\\]", name):
        return "would be unpacked outside the folder"
    if "\0" in name or any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in name.split("/")):
        return "is not a name that a file can have"
    return None


def hazards(members: Sequence[Member], respelled: Container[str] = ()) -> Iterator[Hazard]:
    """Judge an archive's members, in their order. The names in `respelled` were stored with backslashes."""
    last = {member.name: member for member in members}
    places = {""}  # Unpacking makes every member's folder, whether or not the archive lists it.
    for name in last:
        while name not in places:
            places.add(name)
            name = posixpath.dirname(name)
    links = {m.name for m in last.values() if m.type == "symlink" or tidy(m.link or m.name) != m.name}
    replaced_by_links = {m.name for m in members if m.name in links and m is not last[m.name]}
    files: set[str] = set()
    for member in members:
        if problem := name_problem(member.name) or _clash(member, last):
            yield Hazard("unsafe-path", member.name, f"{member.name or '.'} {problem}.")
        what = describe_link(member)
        if member.type == "special":
            yield Hazard("special-file", member.name, f"{member.name} is not a file, folder or link.")
        elif member.link is None:
            pass
        elif "\\" in member.link or member.name in respelled:
            yield Hazard(
                "unsafe-link", member.name, f"{what}, and a backslash leads elsewhere on each system."
            )
        elif member.type == "hardlink":
            if tidy(member.link) not in files or tidy(member.link) in replaced_by_links:
                yield Hazard("unsafe-link", member.name, f"{what}, which is no file in the archive.")
        elif (end := follow(member, last)) is None:
            yield Hazard(
                "unsafe-link", member.name, f"{what}, which leads outside the archive or cannot be followed."
            )
        elif end not in places:
            yield Hazard("dangling-link", member.name, f"{what}, which is not in the archive.")
        if member.type in ("file", "hardlink") and member.name not in respelled:
            files.add(member.name)


def describe_link(member: Member) -> str:
    return f"{member.name} is a {'symbolic' if member.type == 'symlink' else 'hard'} link to {member.link}"


def _clash(member: Member, last: Mapping[str, Member]) -> str | None:
    if not member.name:
        return "is not a name that a file can have"
    if (member.type == "directory") != (last[member.name].type == "directory"):
        return "is both a folder and a file"
    parent = member.name
    while parent := posixpath.dirname(parent):
        if parent in last and last[parent].type != "directory":
            return f"lies below {parent}, which is a {last[parent].type} and not a folder"
    return None


def follow(link: Member, last: Mapping[str, Member]) -> str | None:
    """Return the name at which a link ends, or None if it leaves the archive or cannot be followed."""
    *reached, _ = link.name.split("/")
    ahead: list[str] = []
    step: Member | None = link
    for _ in range(_MAX_LINK_HOPS):
        assert step is not None
        if (
            not step.link
            or _ABSOLUTE.match(step.link)
            or len(step.link) > _MAX_PATH_BYTES
            or "\0" in step.link
        ):
            return None
        ahead += reversed(step.link.split("/"))
        step = None
        while ahead and step is None:
            part = ahead.pop()
            if part == "..":
                if not reached:
                    return None
                reached.pop()
            elif part not in ("", "."):
                found = last.get("/".join([*reached, part]))
                if found and found.type == "symlink":
                    step = found
                elif found and found.type != "directory" and ahead:
                    return None
                else:
                    reached.append(part)
        if step is None:
            return "/".join(reached)
    return None
