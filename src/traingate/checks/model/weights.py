"""The saved model must have come from training."""

import hashlib
import math
import posixpath
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import CouldNotCheck, finding, raise_findings, reported_elsewhere
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.constant_weights import holds_only_zeros, is_constant, trainable_weights
from traingate.checks.evidence.first_draw import is_first_draw
from traingate.checks.evidence.limits import DIVERGED
from traingate.checks.evidence.main_job import Origin, main_job
from traingate.checks.evidence.plain_numbers import NUMBER, numbers_in
from traingate.checks.evidence.saved_files import (
    SMALL_BYTES,
    Role,
    SavedFile,
    is_named_as_a_model,
    saved_files,
)
from traingate.checks.evidence.survey import layer_scan
from traingate.checks.model.unfinished import is_cut_json, is_heading_alone
from traingate.images.files import ImageFiles
from traingate.runner.storage import local_path
from traingate.text import some
from traingate.verdict.records import Finding

if TYPE_CHECKING:
    from traingate.artifacts import Member, Model

_SMALLEST_COPY = 8  # Shorter files are alike by chance.
_MAX_COMPARED = 100


@shared
def untrained_parts(subject: Subject) -> tuple[str, list[Finding]]:
    """Return the first part that looks trained, with any model cut short beside it; or else, each part's fault."""
    archive, strict = artifact(subject), bool(subject.policy.job.inputs)
    files = [file for file in saved_files(subject) if file.role is Role.MODEL]
    models = [model for model in archive.latest_models if model.parameters]
    # A scaler or a table of predictions shows no training of the model beside it.
    unchecked = set(archive.unchecked) - set(archive.companions if archive.models else ())
    others = [file for file in files if file.member.name in unchecked]
    # Beside what is plainly the model, a note in some other file is no sign of training.
    plain = [file for file in others if _is_plainly_a_model(file)]
    others = plain if plain or models else others
    members = {file.member.name: file.member for file in files}
    findings: list[Finding] = []
    parts = [
        *((m.path, _faults_of_model(subject, m, members, strict)) for m in models),
        *((f.member.name, _faults_of_file(subject, f, strict)) for f in others),
    ]
    for name, faults in parts[:_MAX_COMPARED]:
        if (fault := next(faults, None)) is None:
            named = [file for file in others if is_named_as_a_model(file.member.name)]
            return name, [
                _cut_short(f.member.name, harm=False) for f in named if is_cut_json(f.content or b"")
            ]
        findings.append(fault)
    return "", findings


def _is_plainly_a_model(file: SavedFile) -> bool:
    content = file.content or b""
    if file.member.size > SMALL_BYTES or b"\0" in content or is_named_as_a_model(file.member.name):
        return True
    return len(NUMBER.findall(content[: 2**16])) > 1


def _faults_of_model(
    subject: Subject, model: "Model", members: dict[str, "Member"], strict: bool
) -> Iterator[Finding]:
    weights = trainable_weights(model)
    if is_constant(model):
        values = some(sorted({f"{weight.constant:g}" for weight in weights}))
        problem = f"Each weight of {model.path} is constant ({values})."
        yield finding(f"constant:{model.path}", problem, harm=strict)
    stored = [members[name] for name in ([model.inside] if model.inside else model.files) if name in members]
    shards = [member for member in stored if ".data-" in posixpath.basename(member.name)]
    yield from _copies(subject, model.path, shards or stored, strict)
    offsets = [weight.constant for weight in weights if len(weight.shape) == 1]
    if 0 in offsets and set(offsets) <= {0, 1}:
        # One layer may have been solved in closed form.
        problem = f"Every bias of {model.path} is still 0, as it is before the first step of training."
        yield finding(f"untrained:{model.path}", problem, harm=strict and offsets.count(0) > 1)
    if main_job(subject).origin is Origin.OWN and is_first_draw(artifact(subject), model):
        problem = f"Every weight of {model.path} still lies in the range from which a new layer draws it."
        remedy = "Save the network that was trained. If this is the one, give the policy's job more steps."
        yield finding(f"untrained:{model.path}", problem, remedy, harm=False)


def _faults_of_file(subject: Subject, file: SavedFile, strict: bool) -> Iterator[Finding]:
    name, content = file.member.name, file.content or b""
    if is_cut_json(content):
        yield _cut_short(name, harm=True)
    numbers = numbers_in(content)
    if numbers and all(number == 0 or math.isnan(number) for number in numbers) and any(numbers):
        yield finding(f"nan:{name}", f"The numbers in {name} are NaN.", DIVERGED, harm=True)
    if holds_only_zeros(file):
        yield finding(f"constant:{name}", f"{name} holds only zeros.", harm=strict)
    # It only warns: a list of chosen columns is a model.
    if is_heading_alone(name, content):
        problem = f"{name} has a heading and no rows."
        yield finding(f"untrained:{name}", problem, "Check that the job can parse its data.", harm=False)
    yield from _copies(subject, name, [file.member], strict)


def _cut_short(name: str, *, harm: bool) -> Finding:
    remedy = "Close the file before the job ends, and let an error in writing it fail the job."
    return finding(f"cut:{name}", f"{name} is JSON that stops before its end.", remedy, harm=harm)


def _is_an_input(subject: Subject, member: "Member") -> bool:
    for channel in main_job(subject).result.request.get("InputDataConfig", []):
        source = local_path(channel["DataSource"]["S3DataSource"]["S3Uri"])
        for path in [source, *source.rglob("*")] if source and channel["ChannelName"] != "code" else ():
            if path.is_file() and path.stat().st_size == member.size:
                with path.open("rb") as stream:
                    if hashlib.file_digest(stream, "sha256").hexdigest() == member.sha256:
                        return True
    return False


def _copies(subject: Subject, path: str, members: Sequence["Member"], strict: bool) -> Iterator[Finding]:
    if not members:
        return
    if main_job(subject).origin is Origin.OWN:
        originals = [_original(subject, member) for member in members]
        if all(originals):
            problem = f"{path} is a byte for byte copy of {originals[0]}, which the image already holds."
            yield finding(f"copied:{path}", problem, harm=strict)
    # Some models are their data, as a nearest-neighbour index is.
    if not is_named_as_a_model(path) and all(_is_an_input(subject, member) for member in members):
        problem = f"{path} is a byte for byte copy of one of the job's inputs."
        yield finding(f"copied:{path}", problem, harm=False)


def _original(subject: Subject, member: "Member") -> str | None:
    alike = layer_scan(subject).paths_by_size.get(member.size, []) if member.size >= _SMALLEST_COPY else []
    if not alike:
        return None
    # The later a layer, the likelier that the team put the file there.
    with ImageFiles(subject.image) as files:
        return next(
            (path for path in alike[::-1][:_MAX_COMPARED] if files.sha256(path) == member.sha256), None
        )


@check(
    "model.weights",
    "the saved weights are not constant, nor a file of the image",
    remedy="Save the model after it is trained, and check that the training loop runs at least one step.",
    needs=[untrained_parts],
)
def test_weights(subject: Subject) -> str:
    """Looks for signs that the saved model was never trained. One part that looks trained is enough, so a frozen
    backbone may come with a trained head. Three signs are warnings, and failures if the policy names channels in
    `job.inputs`: weights that are constant (key `constant:PATH`), a model that is a copy of a file in the image
    (`copied:PATH`), and biases that are all still 0 in several layers (`untrained:PATH`). Four only ever warn: a
    copy of one of the job's inputs (`copied:PATH`), and under `untrained:PATH`, a single layer's biases that are
    still 0, a table with no rows, and PyTorch weights that all still lie in the range from which new layers draw
    them. A text file fails if its numbers, other than 0, are all NaN (`nan:PATH`). JSON that is cut short fails too
    (`cut:PATH`), but only warns if another part looks trained."""
    with reported_elsewhere():
        trained, findings = untrained_parts(subject)
    if not findings and any(found.id.startswith("model.") for found in artifact(subject).errors):
        raise CouldNotCheck("The model has an error (model.inspect).", stopped_by="model.inspect")
    raise_findings(findings)
    if not trained:
        raise CouldNotCheck("The artifact holds no weights to look at.", "Have the job save its weights.")
    return f"judged by {trained}"
