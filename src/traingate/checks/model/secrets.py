"""An artifact travels further than the image that made it."""

from collections.abc import Iterator

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import CouldNotCheck, finding, raise_findings, reported_elsewhere
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.evidence.saved_files import SMALL_BYTES, saved_files
from traingate.images.secrets.credentials import credentials_in_text
from traingate.images.secrets.settings import secrets_in_settings
from traingate.images.secrets.values import is_generated
from traingate.verdict.records import Finding


@check(
    "model.secrets",
    "the job saves no secret beside its model",
    remedy="Save only the settings that the model needs, never the whole environment.",
    needs=[saved_files],
)
def test_secrets(subject: Subject) -> str:
    """Searches the artifact's files of up to 4 MiB, except the models in formats that traingate reads. It fails if
    one holds a secret with a known form, such as an AWS key. It also fails if one holds the value of one of the
    policy's variables or hyperparameters that looks like a generated password or token. The key is the file's path,
    then `:` and the kind of secret or the setting's name."""
    with reported_elsewhere():
        files = saved_files(subject)
    searched = {file.member.name: file.content for file in files if file.content}
    raise_findings(found for path, content in searched.items() for found in _secrets(subject, path, content))
    small = {file.member.name for file in files if 0 < file.member.size <= SMALL_BYTES}
    if left := small.intersection(artifact(subject).unchecked) - searched.keys():
        raise CouldNotCheck(f"The artifact is too large to search, and {len(left):,} of its files were not.")
    return f"files searched: {len(searched)}"


def _secrets(subject: Subject, path: str, content: bytes) -> Iterator[Finding]:
    job = subject.policy.job
    for name, value in (job.environment | job.hyperparameters).items():
        if any(is_generated(secret) and secret in content for secret in secrets_in_settings({name: value})):
            yield finding(f"{path}:{name}", f"{path} holds the value of {name}.", harm=True)
    if b"\0" not in content:
        for found in credentials_in_text(path, content.decode(errors="replace"), in_effect=False):
            if found.certain:
                kind = "-".join(found.kind.lower().split()[1:])
                yield finding(f"{path}:{kind}", f"There is {found.kind} in {path}.", harm=True)
