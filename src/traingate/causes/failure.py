"""All that is known of a job or a server that has failed."""

import itertools
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from posixpath import normpath
from typing import Literal

from traingate.images.identity import Image

Kind = Literal["training", "processing", "serving"]
_MAX_SUBMITTED_FILES = 10_000
_MAX_SOURCE_BYTES = 2**20


@dataclass(frozen=True)
class Input:
    name: str
    folder: str
    is_pipe: bool = False
    files: Sequence[str] | None = None
    """None where they were not listed, as for a job on the service."""


@dataclass(frozen=True)
class Submission:
    """The code that a job was sent."""

    script: str
    archive: Path | None = None
    source: Path | None = None
    """The script or the folder on this machine that was packed."""

    @cached_property
    def files(self) -> list[str]:
        if self.archive is not None:
            with suppress(tarfile.TarError, EOFError), tarfile.open(self.archive) as tar:
                members = itertools.islice(tar, _MAX_SUBMITTED_FILES)
                return sorted(normpath(member.name) for member in members if member.isfile())
        return []

    def text_of(self, name: str) -> str:
        if name not in self.files:
            return ""
        with tarfile.open(self.archive) as tar:
            stream = tar.extractfile(next(member for member in tar if normpath(member.name) == name))
            return stream.read(_MAX_SOURCE_BYTES).decode("utf-8-sig", "replace") if stream else ""


@dataclass(frozen=True, kw_only=True)
class Failure:
    kind: Kind
    log: str = ""
    """The end of the log."""
    error: str = ""
    """The part of the log that tells of this failure."""
    ending: str = ""
    """How the container ended, and what its launcher reported."""
    image: Image | None = None
    command: Sequence[str] = ()
    isolated: bool = False
    offline: bool = False
    """It had no network, whether it was isolated or not."""
    has_credentials: bool = False
    has_gpu: bool = False
    inputs: Sequence[Input] = ()
    hyperparameters: Mapping[str, str] = field(default_factory=dict)
    submission: Submission | None = None
    model_paths: Sequence[str] = ()
    """What a server has in its model folder."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Those of the request that a server refused."""
