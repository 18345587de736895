"""Read a model.tar.gz and the models inside it, without TensorFlow."""

from traingate.artifacts.archive import ModelArchive
from traingate.artifacts.diff import ArchiveDiff
from traingate.artifacts.findings import Finding
from traingate.artifacts.limits import Limits
from traingate.artifacts.records import Member, Model, Signature, TensorSpec, Weight

__all__ = [
    "ArchiveDiff",
    "Finding",
    "Limits",
    "Member",
    "Model",
    "ModelArchive",
    "Signature",
    "TensorSpec",
    "Weight",
]
