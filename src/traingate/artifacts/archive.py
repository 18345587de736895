"""What tests and checks hold in their hands."""

import fnmatch
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from traingate.artifacts import names
from traingate.artifacts.contents import Contents
from traingate.artifacts.diff import ArchiveDiff, compare
from traingate.artifacts.examination import examine
from traingate.artifacts.findings import Finding
from traingate.artifacts.formats import FORMATS
from traingate.artifacts.records import Model
from traingate.artifacts.sources import archive_in, open_source
from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError
from traingate.serialization.limits import Limits
from traingate.serialization.tar_rules import Member
from traingate.text import human_size, printable, some

JSON_FORMAT = 1
_LISTED = 50


class NotInArchiveError(TraingateError, AssertionError):
    """Something expected is missing. The message lists what is there, and a test fails on it."""


class ModelArchive:
    """A model.tar.gz, a folder, a model file or an s3:// URI, examined once, when this is made.

    Damage never raises; it is in `findings`.
    """

    def __init__(self, location: str | os.PathLike[str], *, limits: Limits | None = None) -> None:
        self.location: str = archive_in(os.fspath(location))
        """The path or URI of what was examined."""
        source, limits = open_source(self.location), limits or Limits()
        with Workspace() as scratch:
            examined = examine(source, scratch.path, limits)
        self._examined = examined
        self._contents = Contents(self.location, source, examined, limits)
        self.members: list[Member] = examined.members
        """Every file, folder and link in the artifact."""
        self.models: list[Model] = examined.models
        """Every model that was found, including earlier checkpoints."""
        self.findings: list[Finding] = examined.findings
        """The errors and warnings about the archive and its models."""
        self.unchecked: list[str] = examined.unchecked
        """The files that are part of no model in a format that traingate reads."""
        self.companions: dict[str, str] = {name: role.value for name, role in examined.companions.items()}
        """Those of `unchecked` that were read and are no model, each with what it holds instead."""
        self.servable: bool = examined.servable
        """Whether the server for its models' format would find a model here, with nothing wrong with it."""

    @property
    def names(self) -> list[str]:
        """The path of each member."""
        return [member.name for member in self.members]

    @property
    def errors(self) -> list[Finding]:
        """The findings whose severity is `error`."""
        return [found for found in self.findings if found.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        """The findings whose severity is `warning`."""
        return [found for found in self.findings if found.severity == "warning"]

    @property
    def sound(self) -> bool:
        """Whether at least one model was checked in full and left no doubt, and there is no error."""
        in_part = {
            found.path for found in self.findings if found.id in ("model.not-checked", "model.may-not-load")
        }
        return any(model.path not in in_part for model in self.models) and not self.errors

    @property
    def latest_models(self) -> list[Model]:
        """`models` without earlier checkpoints, and without those in inner archives if there are others."""
        return self._examined.latest_models

    def __contains__(self, name: str) -> bool:
        wanted = names.comparable(name)
        return any(f"{names.comparable(held)}/".startswith(f"{wanted}/") for held in self.names)

    def require(self, *patterns: str) -> None:
        """Raise an AssertionError unless each name, or shell pattern, matches a member."""
        __tracebackhide__ = True
        missing = [
            p for p in patterns if p not in self and not fnmatch.filter(self.names, names.normalise(p))
        ]
        if missing:
            raise NotInArchiveError(f"{self.location} lacks {', '.join(missing)}.", self.listing())

    def model(self, path: str | None = None, *, kind: str | None = None) -> Model:
        """Return the one model at that path or of that kind.

        Of several checkpoints, return the latest. Of models in several formats, return TensorFlow's.
        """
        __tracebackhide__ = True
        found = [
            model
            for model in (self.latest_models if path is None else self.models)
            if kind in (None, model.kind)
            and (path is None or names.comparable(path) == names.comparable(model.path))
        ]
        found = [model for model in found if FORMATS[model.kind].preferred] or found
        if len(found) == 1:
            return found[0]
        what = " ".join(filter(None, [kind, "models" if found else "model", path and f"at {path}"]))
        problem = f"{len(found)} {what}; name one by its path" if found else f"no {what}"
        raise NotInArchiveError(f"{self.location} holds {problem}.", self.listing())

    def read(self, name: str) -> bytes:
        """Return the content of one file.

        If there is no such file, raise an AssertionError that lists what is there.
        """
        __tracebackhide__ = True
        stored = {names.comparable(held): held for held in self._examined.digests}.get(names.comparable(name))
        if stored is None:
            raise NotInArchiveError(f"{self.location} has no readable file {name}.", self.listing())
        with Workspace() as scratch:
            return self._contents.fetch([stored], scratch.path)[stored].read_bytes()

    def weights(self, path: str | None = None) -> dict[str, Any]:
        """Return a model's numeric weights as NumPy arrays, by name. bfloat16 and float8 come as float32."""
        import numpy as np

        model = self.model(path)
        with Workspace() as scratch:
            saved = self._contents.arrays([model], scratch.path)[model.path]
            return {name: np.load(file) for name, file in saved.items()}

    def extract(self, destination: str | os.PathLike[str], *, nested: bool = False) -> Path:
        """Unpack into a new or empty folder. An archive that is unsafe or damaged writes nothing.

        With `nested`, an inner archive of models becomes a folder, so that every model is at its `path`.
        """
        self._contents.extract(Path(destination), nested=nested)
        return Path(destination)

    def diff(self, other: "ModelArchive | str | os.PathLike[str]") -> ArchiveDiff:
        """Say what `other` adds, removes and changes. Models pair up by path, or if each side has one."""
        sides = (self, other if isinstance(other, ModelArchive) else ModelArchive(other))
        lone = all(len(side.models) == 1 for side in sides)
        with Workspace() as scratch:
            weights = [
                {
                    f"{self.models[0].path if lone else path}:{name}": file
                    for path, saved in side._contents.arrays(side.models, scratch.path).items()
                    for name, file in saved.items()
                }
                for side in sides
            ]
            return compare([side._fingerprints() for side in sides], weights)

    def _fingerprints(self) -> dict[str, object]:
        return {
            names.comparable(member.name): (member.sha256, member.link)
            for member in self.members
            if member.type != "directory" and not names.is_clutter(member.name)
        }

    def listing(self) -> str:
        """Return the members, models and findings as plain text, for a failure message."""
        files = [member for member in self.members if member.type != "directory"]
        lines = ["It holds:" if files else "It holds no files."]
        lines += [
            f"  {m.name} ({human_size(m.size) if m.type == 'file' else m.type})" for m in files[:_LISTED]
        ]
        lines += [f"  and {len(files) - _LISTED:,} more"] if len(files) > _LISTED else []
        lines += [f"model {model.path} ({model.kind})" for model in self.models[:_LISTED]]
        return printable("\n".join([*lines, *map(str, self.findings[:_LISTED])]))

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `traingate inspect --json` prints."""
        return {
            "format": JSON_FORMAT,
            "location": self.location,
            "sound": self.sound,
            "servable": self.servable,
            "members": [dict(vars(member)) for member in self.members],
            "models": [model.to_dict() for model in self.models],
            "unchecked": self.unchecked,
            "companions": self.companions,
            "findings": [asdict(found) for found in self.findings],
        }

    def __repr__(self) -> str:
        held = some([member.name for member in self.members if member.type != "directory"], 12)
        found = some(list(dict.fromkeys(found.id for found in self.findings)))
        return printable(f"<ModelArchive {held or 'with no files'}{'; ' if found else ''}{found}>")


def preprocessors_alone(archive: ModelArchive) -> set[str]:
    """The files of its models, if each of those only prepares data."""
    models = archive.models if archive._examined.models_only_prepare_data else []
    return {model.inside or name for model in models for name in model.files}


def read_together(archive: ModelArchive, stored: Sequence[str]) -> dict[str, bytes]:
    """Read several small members in one pass. One that is damaged is left out."""
    readable = [name for name in stored if name in archive._examined.digests]
    if not readable:
        return {}
    with Workspace() as scratch:
        return {
            name: path.read_bytes() for name, path in archive._contents.fetch(readable, scratch.path).items()
        }
