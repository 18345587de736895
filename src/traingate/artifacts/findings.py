"""Everything that can be wrong with an artifact: its id, how bad it is, and the usual remedy."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]

_REPACK = "Pack the model's folder again: tar -czf model.tar.gz -C FOLDER ."
_SAVE_AGAIN = "Save the model again, and let the save finish before the job exits or the file is copied."
_REAL_FILES = "Save a copy of the file in place of the link, or pack with tar -czhf model.tar.gz -C FOLDER ."

CATALOGUE: dict[str, tuple[Severity, str]] = {
    "archive.not-gzip": ("error", f"SageMaker unpacks only a gzip-compressed tar. {_REPACK}"),
    "archive.not-tar": ("error", f"SageMaker unpacks only a tar that is compressed once. {_REPACK}"),
    "archive.corrupt": ("error", "Download or pack the archive again."),
    "archive.empty": (
        "error",
        "Save the model under /opt/ml/model (SM_MODEL_DIR). The script's --model_dir is an S3 location by "
        "default, and what goes there is not packed.",
    ),
    "archive.unsafe-path": ("error", f"Use relative names that stay inside the archive. {_REPACK}"),
    "archive.unsafe-link": ("error", _REAL_FILES),
    "archive.special-file": ("error", "Keep devices, pipes and sockets out of the model's folder."),
    "archive.limit": ("error", "Pack only the model, or pass higher Limits to ModelArchive."),
    "archive.link": ("warning", f"Links can keep an endpoint from unpacking the archive. {_REAL_FILES}"),
    "archive.duplicate": ("warning", f"Only the last one is left after unpacking. {_REPACK}"),
    "archive.backslash": ("warning", "Pack with a tool that separates folders with /, such as tar."),
    "archive.trailing-data": ("warning", f"Archives cannot be joined end to end. {_REPACK}"),
    "archive.nested": (
        "warning",
        "SageMaker packs /opt/ml/model itself, and does not unpack an archive inside the archive. Save the "
        "model's files there directly.",
    ),
    "archive.pickled-model": (
        "warning",
        "Keras 3 cannot unpickle it. Load the SavedModel inside with tf_keras or keras.layers.TFSMLayer.",
    ),
    "model.empty": ("error", _SAVE_AGAIN),
    "model.corrupt": ("error", _SAVE_AGAIN),
    "model.incomplete": ("error", "Save the model again, and pack every file that the save writes."),
    "model.inconsistent": (
        "error",
        "Its parts come from different saves, or one was changed. Save the model again, into an empty folder.",
    ),
    "model.checksum": ("error", "The file changed after it was saved. Copy it again, or save it again."),
    "model.non-finite": (
        "error",
        "Training diverged. Check the data for NaN, or lower the learning rate, and train again.",
    ),
    "model.untrained": (
        "error",
        "Save the model after it is trained, and check that the object that is saved is the one that was trained.",
    ),
    "model.external-link": ("error", "Keras writes no such links. Save the model again with model.save()."),
    "model.limit": ("error", "If the model really is this large, pass higher Limits to ModelArchive."),
    "model.non-finite-optimizer": ("warning", "The model can predict, but do not resume training from it."),
    "model.non-finite-data": (
        "warning",
        "If these are weights, training diverged. If they are data, name the file for what it holds, such as "
        "predictions.npy, or save it under /opt/ml/output/data.",
    ),
    "model.may-be-untrained": (
        "warning",
        "Save the estimator that was fitted. A search fits copies, and keeps the best as best_estimator_.",
    ),
    "model.zero-weights": (
        "warning",
        "Such a model gives one answer to everything. Check that training ran, and that the trained model is "
        "the one that is saved.",
    ),
    "model.may-not-load": (
        "warning",
        "It was damaged or edited, or needs code of yours. Load it in the image that will serve it to find out.",
    ),
    "model.not-checked": ("warning", "Load it in the image that will serve it to learn whether it works."),
    "model.misleading-name": (
        "warning",
        "Loaders choose by the file's name, so rename it to match its content.",
    ),
    "model.absolute-paths": (
        "warning",
        "Restore by the checkpoint's base name, or save with Saver(save_relative_paths=True).",
    ),
    "model.runs-code": ("warning", "Load it only if you trust where it came from."),
    "serving.layout": (
        "warning",
        'To serve with TensorFlow Serving, call model.export("/opt/ml/model/1"); with Keras 2, model.save() '
        "to the same folder.",
    ),
}


@dataclass(frozen=True, repr=False)
class Finding:
    """One thing that is wrong with an artifact. `ModelArchive.findings` holds them."""

    id: str
    """The kind of problem, such as `archive.corrupt` or `model.non-finite`."""
    severity: Severity
    """Whether the artifact is broken, or only doubtful."""
    problem: str
    """What is wrong."""
    remedy: str
    """What to do about it."""
    path: str | None = None
    """The member or model that it is about; None for the whole archive."""

    def __str__(self) -> str:
        return f"{self.severity} {self.id}: {self.problem} {self.remedy}"

    def __repr__(self) -> str:
        return f"<{self.severity} {self.id}: {self.problem}>"


def finding(id: str, problem: str, path: str | None = None, remedy: str | None = None) -> Finding:
    severity, usual_remedy = CATALOGUE[id]
    return Finding(id, severity, problem, remedy or usual_remedy, path)


class DamageError(Exception):
    """Reading cannot go on. Whoever knows which file was being read turns this into a finding."""

    def __init__(self, id: str, problem: str) -> None:
        super().__init__(id, problem)
        self.id = id
        self.problem = problem
