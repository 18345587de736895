"""The job must save a model, and not only what comes with one."""

from collections.abc import Iterator

from traingate.causes.logged_errors import last_error
from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, Warned
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.hidden_errors import left_in_background
from traingate.checks.evidence.jobs import read_no_channel
from traingate.checks.evidence.main_job import trained_main_job
from traingate.checks.evidence.saved_files import Role, saved_files
from traingate.jobs.result import JobResult
from traingate.text import some

_SAVE_IT = "Save the model under /opt/ml/model. If one of these files is the model, name it in model.files."


@check(
    "model.present",
    "the job saves a model that is not empty",
    remedy="Save the model under /opt/ml/model. Only a toolkit or a launcher sets SM_MODEL_DIR to that. The "
    "--model_dir that the TensorFlow estimator passes is an S3 location by default, and is not packed.",
    needs=[saved_files],
)
def test_present(subject: Subject) -> str:
    """Fails if the main job completes and saves no model, which the service would report as Completed. Logs,
    metrics, plots, code and files with no content, such as `{}`, do not count as a model. Any file that may be one
    does, however small. An artifact with only settings, labels, data or training state gets a warning, and fails if
    the job also logged an error, left its trainer running in the background or read no data. One with only a scaler
    or another preprocessor gets a warning, unless the policy's `model.files` names that file."""
    result = trained_main_job(subject)
    causes = list(_causes(subject, result))
    if result.model_path is None:
        raise Failed(" ".join(["The job completed and saved nothing, so there is no model.tar.gz.", *causes]))
    files = saved_files(subject)
    roles = {file.role for file in files}
    if Role.MODEL in roles:
        if preprocessors := _preprocessors_alone(subject):
            problem = (
                f"The job completed, but all that it saved of a model prepares data: {some(preprocessors)}."
            )
            raise Warned(" ".join([problem, *causes]), _SAVE_IT)
        return f"files: {sum(file.role is not Role.BLANK for file in files)}"
    if roles <= {Role.BLANK}:
        problem = "The job completed, but no file in its model.tar.gz has any content."
        raise Failed(" ".join([problem, *causes, artifact(subject).listing()]))
    held = some([f"{file.member.name} {file.role.value}" for file in files], 8)
    problem = " ".join([f"The job completed, but its model.tar.gz holds no model: {held}.", *causes])
    may_be_one = roles & {Role.DESCRIPTION, Role.BY_PRODUCT} and not causes and not read_no_channel(result)
    raise (Warned if may_be_one else Failed)(problem, _SAVE_IT)


def _preprocessors_alone(subject: Subject) -> list[str]:
    """A job may be meant to fit just one, or may have saved its model in the wrong folder."""
    from traingate.artifacts.archive import preprocessors_alone

    archive = artifact(subject)
    names = preprocessors_alone(archive)
    possible = {file.member.name for file in saved_files(subject) if file.role is Role.MODEL}
    declared = {name.removeprefix("./") for name in subject.policy.model.files}
    return [] if names & declared or possible - names - set(archive.companions) else sorted(names)


def _causes(subject: Subject, result: JobResult) -> Iterator[str]:
    if error := next(filter(None, (last_error(host.log_tail) for host in result.hosts)), None):
        yield f"It exited 0 after this error: {error.words}"
    if line := left_in_background(subject):
        yield f"`train` does not wait for `{line}`, which dies with the container."
