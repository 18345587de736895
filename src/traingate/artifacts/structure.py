"""What would happen if the members were unpacked."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

from traingate.artifacts import names
from traingate.artifacts.discovery import referred_to
from traingate.artifacts.findings import Finding, finding
from traingate.artifacts.records import File
from traingate.artifacts.scan import Keep, Scan, may_be_a_model, scan
from traingate.artifacts.sources import Source
from traingate.container_paths import MODEL_FOLDER
from traingate.serialization.limits import Limits
from traingate.serialization.tar_rules import Member, describe_link, follow, hazards
from traingate.text import some

_IN_MODEL_FOLDER = f"{MODEL_FOLDER}/"


def check_structure(scan: Scan) -> Iterator[Finding]:
    unsafe = set()
    relative = {
        m.name: _relative_form(m) for m in scan.members if (m.link or "").startswith(_IN_MODEL_FOLDER)
    }
    for kind, name, problem in hazards(scan.members, set(map(names.normalise, scan.backslashed))):
        unsafe.add(name)
        yield finding(f"archive.{kind.replace('dangling', 'unsafe')}", problem, name, relative.get(name))
    for member in scan.members:
        if member.link is not None and member.name not in unsafe:
            yield finding("archive.link", f"{describe_link(member)}.", member.name)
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


def _relative_form(link: Member) -> str:
    target = posixpath.relpath(str(link.link), posixpath.dirname(_IN_MODEL_FOLDER + link.name))
    return f"It works only where the job saved it. Leave it out, or make it a link to {target}."


def _link_targets(scan: Scan) -> dict[str, str]:
    """Map each symbolic link that ends at one of the archive's files to that file."""
    last = {member.name: member for member in scan.members}
    ends = {name: follow(member, last) for name, member in last.items() if member.type == "symlink"}
    return {name: end for name, end in ends.items() if end is not None and end in scan.files}


def files_and_links(
    scanned: Scan, source: Source, folder: Path, limits: Limits, keep: Keep = may_be_a_model
) -> dict[str, File]:
    """A link or a model can point to a file that was not kept, which takes a second pass."""
    files = scanned.files | {name: scanned.files[end] for name, end in _link_targets(scanned).items()}
    files = _fetch_missed(files, scanned, source, folder, limits, keep)
    parts = referred_to(files) if any(not file.path for file in files.values()) else set()
    return _fetch_missed(files, scanned, source, folder, limits, lambda name, _: name in parts)


def _fetch_missed(
    files: dict[str, File], scanned: Scan, source: Source, folder: Path, limits: Limits, keep: Keep
) -> dict[str, File]:
    missed = {file.sha256 for name, file in files.items() if not file.path and keep(name, file.content)}
    if not missed:
        return files
    wanted = {member.name for member in scanned.members if member.sha256 in missed}
    again = scan(source, Path(mkdtemp(dir=folder)), limits, lambda name, _: name in wanted)
    kept = {file.sha256: file for file in again.files.values() if file.path}
    return {name: kept.get(file.sha256, file) for name, file in files.items()}
