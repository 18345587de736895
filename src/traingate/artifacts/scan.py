"""The one pass over an artifact: list and hash every member, and set aside those that may be models."""

import hashlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from traingate.artifacts import names
from traingate.artifacts.findings import DamageError, Finding, finding
from traingate.artifacts.formats import FORMATS
from traingate.artifacts.records import File
from traingate.artifacts.sniff import HEAD_BYTES, WRAPPERS, sniff
from traingate.artifacts.sources import Source
from traingate.artifacts.tarstream import archive_damage
from traingate.serialization.limits import Limits
from traingate.serialization.tar_reading import Entry
from traingate.serialization.tar_rules import Member, limit_problem

Keep = Callable[[str, str], bool]
_CHUNKS_AHEAD = 16  # A busy disk holds up the helper now and then.


@dataclass
class Scan:
    members: list[Member] = field(default_factory=list)
    files: dict[str, File] = field(default_factory=dict)
    """The regular files that unpacking would leave."""
    findings: list[Finding] = field(default_factory=list)
    backslashed: list[str] = field(default_factory=list)
    whole: bool = True
    """False if damage or a limit ended the pass early."""


def may_be_a_model(name: str, content: str) -> bool:
    known = content in WRAPPERS or any(row.claims(name, content) for row in FORMATS.values())
    return known and not names.is_clutter(name)


def scan(source: Source, spool: Path, limits: Limits, keep: Keep = may_be_a_model) -> Scan:
    """Kept files go into `spool` under numbers, so that no member's name ever becomes a path."""
    result = Scan()
    total = 0
    try:
        with (
            archive_damage(),
            closing(source.entries(result.findings)) as entries,
            ThreadPoolExecutor(1) as helper,
        ):
            for number, entry in enumerate(entries, 1):
                name = names.normalise(entry.name)
                total += entry.size
                if problem := limit_problem(name, number, total, limits):
                    raise DamageError("archive.limit", problem)
                if not name and entry.type == "directory":
                    continue
                if "\\" in entry.name:
                    result.backslashed.append(entry.name)
                result.members.append(Member(name, entry.type, entry.size, link=entry.link))
                if entry.content is not None:
                    file = _read(
                        entry, entry.content, source.local_path(entry.name), spool / str(number), keep, helper
                    )
                    result.members[-1] = Member(name, "file", file.size, file.sha256, all_zero=file.all_zero)
                    result.files[name] = file
                elif entry.type == "hardlink" and (
                    original := result.files.get(names.normalise(entry.link or ""))
                ):
                    result.files[name] = original
                else:
                    result.files.pop(name, None)
    except DamageError as damage:
        result.findings.append(finding(damage.id, damage.problem))
        result.whole = False
    return result


def _read(
    entry: Entry,
    stream: IO[bytes],
    in_place: Path | None,
    spare: Path,
    keep: Keep,
    helper: ThreadPoolExecutor,
) -> File:
    head = stream.read(HEAD_BYTES)
    content = sniff(head, head if len(head) < HEAD_BYTES else b"")
    wanted = in_place is None and keep(names.normalise(entry.name), content)
    digest, size, tail, all_zero = hashlib.sha256(), 0, b"", bool(head)
    with ExitStack() as stack:
        copy = stack.enter_context(spare.open("wb")) if wanted else None

        def absorb(chunk: bytes) -> None:
            digest.update(chunk)
            if copy:
                copy.write(chunk)

        # Chunks are hashed and written on the helper thread while the next are inflated on this one.
        pending: deque[Future[None]] = deque()
        stack.callback(wait, pending)
        chunk = head
        while chunk:
            size, tail = size + len(chunk), (tail + chunk[-8:])[-8:]
            all_zero = all_zero and not chunk[0] and chunk == bytes(len(chunk))
            if size < HEAD_BYTES:
                absorb(chunk)
            else:
                pending.append(helper.submit(absorb, chunk))
            if len(pending) > _CHUNKS_AHEAD:
                pending.popleft().result()
            chunk = stream.read(HEAD_BYTES)
        for absorbed in pending:
            absorbed.result()
    if size >= HEAD_BYTES:
        content = sniff(head, tail)
    return File(size, digest.hexdigest(), content, spare if wanted else in_place, all_zero)
