"""What the image's layers hold that they should not."""

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, NotApplicable, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.survey import layer_scan
from traingate.container_paths import MODEL_FOLDER, OUTPUT_FOLDER
from traingate.images.files import ImageFiles
from traingate.images.layers import measure
from traingate.images.secrets.credentials import Credential
from traingate.text import human_size
from traingate.verdict.records import Finding

MOUNTED = ("/opt/ml/input", MODEL_FOLDER, OUTPUT_FOLDER, "/opt/ml/checkpoints")
_MAX_LOOKED_UP = 50


@check(
    "image.credentials",
    "no layer, variable or step of the history holds a credential",
    remedy="Revoke it, then rebuild without it: deleting a file in a later step leaves it in the image. Use "
    "a build stage or `RUN --mount=type=secret` for the build, and the job's role at run time.",
    needs=[layer_scan],
)
def test_credentials(subject: Subject) -> str:
    """Searches the content of every layer, the variables and the build history for keys, the tokens of well-known
    services, the login files of common tools, and passwords in variables and URLs. A certain credential fails. One
    that is only guessed from its context, or that may be harmless, is a warning. Each is a finding, whose key gives
    its kind and its place, and tells it from others in that place."""
    survey = layer_scan(subject)
    if survey.credentials:
        with ImageFiles(subject.image) as files:
            raise_findings(
                _finding(
                    found,
                    deleted=number < _MAX_LOOKED_UP and bool(found.layer) and not files.stat(found.place),
                )
                for number, found in enumerate(
                    sorted(survey.credentials, key=lambda found: not found.certain)
                )
            )
    return f"{survey.files:,} files in {len(subject.image.diff_ids)} layers"


def _finding(found: Credential, *, deleted: bool) -> Finding:
    problem = f"There is {found.kind} in {found.place}"
    if found.layer:
        problem += (
            f" (layer {found.layer}{', which still holds it though a later step deleted it' * deleted})"
        )
    if found.certain:
        return finding(found.key, f"{problem}.", harm=True)
    remedy = "If it is real, revoke it and rebuild without it. If it is harmless, waive this finding."
    return finding(found.key, f"{problem}; {found.doubt}.", remedy, harm=False)


@check(
    "image.driver",
    "the image holds no NVIDIA driver",
    remedy="Install the CUDA libraries only. The instance supplies the driver, which must match its kernel.",
    needs=[layer_scan],
)
def test_driver(subject: Subject) -> None:
    """Warns if the image holds the NVIDIA driver's own libraries or its kernel module, which can clash with the
    host's. Those in CUDA's `compat` and `stubs` folders are allowed. The key is the file's path."""
    if candidates := layer_scan(subject).driver_files:
        with ImageFiles(subject.image) as files:
            present = [path for path in sorted(set(candidates)) if files.stat(path)]
        problem = "is part of an NVIDIA driver, which can clash with the host's."
        raise_findings(finding(path, f"{path} {problem}", harm=False) for path in present)


@shared
def baked_files(subject: Subject) -> list[str]:
    with ImageFiles(subject.image) as files:
        folders = MOUNTED if files.stat("/opt/ml") else ()
        members = [(folder, member) for folder in folders for member in files.walk(folder)]
    # An empty file, such as .gitkeep, is there only to make its folder.
    return [f"{folder}/{member.name}" for folder, member in members if member.size or member.issym()]


@check(
    "image.mounts",
    "nothing is baked where the service mounts its own folders",
    remedy="Keep these files outside /opt/ml, or send them as a channel.",
    needs=[baked_files],
)
def test_mounts(subject: Subject) -> None:
    """Warns of each file, unless it is empty, that the image has under /opt/ml/input, /opt/ml/model, /opt/ml/output
    or /opt/ml/checkpoints. The service mounts its own folders there, so a job would not see it. Code in /opt/ml/code
    stays visible. The key is the file's path."""
    raise_findings(
        finding(path, f"The service's mounts will hide {path}.", harm=False) for path in baked_files(subject)
    )


@check(
    "image.size",
    "the image is within its size budget",
    remedy="`docker history IMAGE` shows which steps add the most. Clean up in the step that makes the mess, "
    "or raise image.max_size_mb.",
)
def test_size(subject: Subject) -> str:
    """Fails if the image is larger than the policy's `image.max_size_mb`, and is skipped if that is not set. It
    counts the unpacked size of the files in all layers, which is the same on each of Docker's image stores."""
    size, budget = measure(subject.image).size, subject.policy.image.max_size_mb
    if budget is None:
        raise NotApplicable(f"The policy sets no image.max_size_mb. The image takes {human_size(size)}.")
    if (excess := size - budget * 10**6) > 0:
        raise Failed(
            f"The image takes {human_size(size)}, {human_size(excess)} over its budget of {budget:g} MB."
        )
    return f"{human_size(size)} of {human_size(budget * 10**6)}"
