"""What would happen if the members were unpacked. Links are followed on paper, never on disk."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from traingate.artifacts import names
from traingate.artifacts.findings import Finding, finding
from traingate.artifacts.records import Member
from traingate.artifacts.scan import Scan
from traingate.text import some

_MAX_LINK_HOPS = 40  # As in Linux.
_MAX_NAME_BYTES = 255
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[/\\]")


def check_structure(scan: Scan) -> Iterator[Finding]:
    last = {member.name: member for member in scan.members}
    misnamed = set(map(names.normalise, scan.backslashed))
    folders = _folders(last)
    earlier: set[str] = set()
    for member in scan.members:
        if problem := _path_problem(member, last):
            yield finding("archive.unsafe-path", f"{member.name or '.'} {problem}.", member.name)
        if member.type == "special":
            yield finding(
                "archive.special-file", f"{member.name} is not a file, folder or link.", member.name
            )
        elif member.link is not None and ("\\" in member.link or member.name in misnamed):
            problem = f"{member.name} is a link with a backslash, so where it leads depends on the system."
            yield finding("archive.unsafe-link", problem, member.name)
        elif member.link is not None:
            yield _link_finding(member, last, earlier, folders)
        if member.type != "directory" and member.name not in misnamed:
            earlier.add(member.name)
    for name, count in Counter(m.name for m in scan.members if m.type != "directory").items():
        if count > 1:
            yield finding("archive.duplicate", f"{name} is in the archive {count} times.", name)
    if scan.backslashed:
        problem = f"Linux unpacks a backslash as part of a name, not as a folder: {some(scan.backslashed)}."
        yield finding("archive.backslash", problem)
    if any(member.name.startswith("ram:/") and member.type == "directory" for member in scan.members):
        problem = "This is a model as older Keras 2 pickled it: a SavedModel with folders named ram://."
        yield finding("archive.pickled-model", problem)
    if scan.whole and not any(file.size for name, file in scan.files.items() if not names.is_clutter(name)):
        held = "only empty files" if any(not names.is_clutter(name) for name in scan.files) else "no files"
        yield finding("archive.empty", f"The artifact holds {held}.")


def link_targets(scan: Scan) -> dict[str, str]:
    """Map each symbolic link that ends at one of the archive's files to that file."""
    last = {member.name: member for member in scan.members}
    ends = {name: _follow(name, last) for name, member in last.items() if member.type == "symlink"}
    return {name: end for name, end in ends.items() if end is not None and end in scan.files}


def _folders(last: Mapping[str, Member]) -> set[str]:
    """Unpacking makes every member's folder, whether or not the archive lists it."""
    folders = {""}
    for name in last:
        while (name := posixpath.dirname(name)) not in folders:
            folders.add(name)
    return folders


def _path_problem(member: Member, last: Mapping[str, Member]) -> str | None:
    parts = member.name.split("/")
    if _ABSOLUTE.match(member.name) or ".." in parts:
        return "would be unpacked outside the model's folder"
    if (
        not member.name
        or "\0" in member.name
        or any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in parts)
    ):
        return "is not a name that a file can have"
    if (member.type == "directory") != (last[member.name].type == "directory"):
        return "is both a folder and a file"
    parent = member.name
    while parent := posixpath.dirname(parent):
        if parent in last and last[parent].type != "directory":
            return f"lies below {parent}, which is a {last[parent].type} and not a folder"
    return None


def _link_finding(
    member: Member, last: Mapping[str, Member], earlier: set[str], folders: set[str]
) -> Finding:
    what = f"{member.name} is a {'symbolic' if member.type == 'symlink' else 'hard'} link to {member.link}"
    if member.type == "hardlink":
        if names.normalise(member.link or "") not in earlier:
            return finding("archive.unsafe-link", f"{what}, which is not in the archive.", member.name)
        return finding("archive.link", f"{what}.", member.name)
    end = _follow(member.name, last, member)
    if end is None:
        return finding(
            "archive.unsafe-link",
            f"{what}, which leads out of the archive or cannot be followed.",
            member.name,
        )
    if end not in last and end not in folders:
        return finding("archive.unsafe-link", f"{what}, which is not in the archive.", member.name)
    return finding("archive.link", f"{what}.", member.name)


def _follow(name: str, last: Mapping[str, Member], link: Member | None = None) -> str | None:
    """Return the name at which a link ends, or None if it leaves the archive or cannot be followed."""
    *reached, _ = name.split("/")
    ahead: list[str] = []
    step: Member | None = link or last[name]
    for _ in range(_MAX_LINK_HOPS):
        assert step is not None
        if not step.link or _ABSOLUTE.match(step.link) or len(step.link) > 4096:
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
