"""What the main job saved."""

from typing import TYPE_CHECKING

from traingate.checks.core.outcomes import NotRun
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.main_job import trained_main_job

if TYPE_CHECKING:
    from traingate.artifacts import ModelArchive


@shared
def artifact(subject: Subject) -> "ModelArchive":
    from traingate.artifacts import ModelArchive  # Slow to import, so that overlaps with the job.

    path = trained_main_job(subject).model_path
    if path is None:
        raise NotRun("The job saved no model (model.present).", stopped_by="model.present")
    return ModelArchive(path)
