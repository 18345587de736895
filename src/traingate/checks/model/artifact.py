"""What can be told about the main job's artifact without loading it."""

import fnmatch

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import NotApplicable, Warned, finding, raise_findings
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.loading import SET_MODEL_LOAD
from traingate.checks.evidence.saved_files import Role, saved_files
from traingate.text import some

_OF_OTHER_CHECKS = ("model.not-checked", "model.zero-weights", "serving.layout")


@check(
    "model.files",
    "the artifact holds the files that the policy expects",
    remedy="Have the job save them, or correct model.files in the policy.",
    needs=[artifact],
)
def test_files(subject: Subject) -> None:
    """Fails unless each name or shell pattern in the policy's `model.files` matches a file or a folder of the
    artifact that is not empty. The key is the name as the policy writes it. The check is skipped if the policy lists
    none."""
    if not subject.policy.model.files:
        raise NotApplicable("The policy expects no particular files.")
    archive = artifact(subject)
    filled = [member.name for member in archive.members if member.size or member.link]
    missing = []
    for written in subject.policy.model.files:
        pattern = written.removeprefix("./").rstrip("/")
        if not (
            pattern in filled or fnmatch.filter(filled, pattern) or fnmatch.filter(filled, f"{pattern}/*")
        ):
            missing.append(written)
    held = some(filled, 20)
    raise_findings(
        finding(name, f"Missing from model.tar.gz, or empty: {name}. It holds {held}.", harm=True)
        for name in missing
    )


@check(
    "model.inspect",
    "the artifact passes `traingate inspect`",
    remedy="Run `traingate inspect` on the artifact for the details.",
    needs=[artifact],
)
def test_inspect(subject: Subject) -> None:
    """Examines the artifact as `traingate inspect` does, without loading it. The check fails on what that command
    calls an error, such as a truncated file or a NaN weight, and warns where it warns. The key is the id that
    `inspect` gives, followed by `:PATH` if the finding is about one file. If the policy has `model.load`, a pickle
    gets no warning merely for naming the team's own classes."""
    archive = artifact(subject)
    own_code = (
        {m.path for m in archive.models if m.imports and not m.odd_imports}
        if subject.policy.model.load
        else ()
    )
    raise_findings(
        finding(
            ":".join(filter(None, [found.id, found.path])),
            f"{found.problem} ({found.id})",
            found.remedy,
            harm=found.severity == "error",
        )
        for found in archive.findings
        if found.id not in _OF_OTHER_CHECKS and not (found.id == "model.runs-code" and found.path in own_code)
    )


@check(
    "model.format",
    "the model is in a format that traingate can check",
    remedy=SET_MODEL_LOAD,
    needs=[artifact],
)
def test_format(subject: Subject) -> str:
    """Warns if the artifact holds no model that traingate can read, or what may be a model in a format that it does
    not know, as no other check then shows that this model works. If the policy has `model.load`, that command tests
    such a model, and this check is skipped."""
    archive = artifact(subject)
    unknown = [found for found in archive.findings if found.id == "model.not-checked"]
    if subject.policy.model.load and (unknown or not archive.models):
        raise NotApplicable("The policy's model.load tests this model, whatever its format.")
    if unknown:
        possible = [f.member.name for f in saved_files(subject) if f.role is Role.MODEL]
        problem = f"Not checked, being in no model format that traingate reads: {some(possible)}."
        raise Warned(
            problem if possible and not (archive.models or archive.companions) else unknown[0].problem
        )
    if not archive.models:
        raise Warned("The artifact holds no model that could be read.")
    return ", ".join(sorted({model.kind for model in archive.models}))


@check(
    "model.servable",
    "the model is laid out as its server expects",
    remedy='Export a SavedModel into a numbered folder, as with model.export("/opt/ml/model/1").',
    needs=[artifact],
)
def test_servable(subject: Subject) -> None:
    """Warns if the artifact has a TensorFlow model that TensorFlow Serving could not serve, since it needs a sound
    SavedModel in a numbered folder. This never fails, as not every model is meant for an endpoint. It is skipped for
    other frameworks' models."""
    from traingate.artifacts.formats import FORMATS

    archive = artifact(subject)
    if not any(FORMATS[model.kind].server for model in archive.models):
        raise NotApplicable("The artifact holds no model whose server needs a particular layout.")
    if not archive.servable:
        layout = [found for found in archive.findings if found.id == "serving.layout"]
        obstacles = layout or archive.errors or [f for f in archive.findings if f.id == "model.may-not-load"]
        raise Warned(obstacles[0].problem if obstacles else "Its SavedModel is damaged (model.inspect).")
