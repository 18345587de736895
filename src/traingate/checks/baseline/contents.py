"""What the last release had, and its users may count on."""

import re
from typing import TYPE_CHECKING

from packaging.version import InvalidVersion, Version

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import NotApplicable, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.last_release import baseline_of, both_artifacts, both_jobs, compare
from traingate.checks.evidence.profile import profile, require_python_starts
from traingate.frameworks import FRAMEWORKS, loaders_of
from traingate.frameworks.records import release
from traingate.images.packages import debian_packages
from traingate.text import some

if TYPE_CHECKING:
    from traingate.artifacts import Model, ModelArchive

_FIRST_YEAR = 2000
_LISTED = 20
_STAMP = re.compile(r"[0-9a-f]{8,}|[0-9]+")


@shared
def packages(subject: Subject) -> dict[str, str]:
    require_python_starts(subject)
    # A change from one build of a framework to another, such as to xgboost-cpu, drops nothing.
    builds = {name: each.distributions[0] for each in FRAMEWORKS for name in each.distributions}
    python = {builds.get(name, name): version for name, version in profile(subject).packages.items()}
    return python | {f"{name} (deb)": version for name, version in debian_packages(subject.image).items()}


def _is_downgrade(name: str, old: str, new: str) -> bool:
    try:
        return not name.endswith("(deb)") and Version(Version(new).public) < Version(Version(old).public)
    except InvalidVersion:
        return False


def _is_major_change(name: str, old: str, new: str) -> bool:
    """A version that is a year promises nothing."""
    before, after = release(old)[:1], release(new)[:1]
    return not name.endswith("(deb)") and before != after and () < after < (_FIRST_YEAR,)


@check(
    "baseline.packages",
    "no package was dropped or downgraded",
    remedy="Put it back if users' scripts may import it, or announce the change.",
)
def test_packages(subject: Subject) -> str:
    """Warns of each Python package that is gone or older than in the baseline, and of each Debian package that is
    gone. The key is the package's name, with `:deb` after a Debian package's. The report's table also shows each
    framework whose version changed, and each Python package whose major version did."""
    old, new = packages(baseline_of(subject)), packages(subject)
    if not old:
        raise NotApplicable("The baseline has no Python or Debian packages to compare.")
    faults = []
    for name, version in old.items():
        worse = name not in new or _is_downgrade(name, version, new[name])
        major = name in new and _is_major_change(name, version, new[name])
        if worse or major or (name in profile(subject).frameworks and new[name] != version):
            compare(
                "baseline.packages", name, version, new.get(name, "absent"), worse=worse, major_change=major
            )
        if worse:
            fate = f"went down to {new[name]}" if name in new else "is gone"
            faults.append(finding(name.replace(" (deb)", ":deb"), f"{name} {version} {fate}.", harm=False))
    raise_findings(faults)
    return f"all {len(old)} are still there"


def _format_of(model: "Model") -> str:
    """transformers reads its folders whichever way the weights in them are stored."""
    best = next(iter(loaders_of(model.kind, model.files)), None)
    return best.name if best and best.marker else model.kind


def _layout(archive: "ModelArchive") -> tuple[dict[str, str], dict[str, str]]:
    """The models, and the other files. Steps, dates and hashes in names differ from run to run."""
    models = [f"{model.path} ({_format_of(model)})" for model in archive.models]
    folders = tuple(
        f"{model.path}/".removeprefix("./") for model in archive.models if model.kind == "savedmodel"
    )
    files = [name for name in archive.unchecked if not name.startswith(folders)]
    return {_STAMP.sub("#", name): name for name in models}, {_STAMP.sub("#", name): name for name in files}


@check(
    "baseline.layout",
    "the artifact holds what the last release's did",
    remedy="Save it under the old name too, or change whatever reads the artifact first.",
    needs=[both_jobs],
)
def test_layout(subject: Subject) -> None:
    """Compares the artifacts that the two images' jobs saved. It fails if one of the baseline's models is gone, or
    has another path or format, and warns if any other file is gone. Numbers and hashes in names are ignored, as they
    differ from run to run. The key is the path, with `#` for each of those."""
    (old_models, old_files), (new_models, new_files) = map(_layout, both_artifacts(subject))
    lost_models = {key: name for key, name in old_models.items() if key not in new_models}
    lost_files = {key: name for key, name in old_files.items() if key not in new_files}
    before, after = [*old_models.values(), *old_files.values()], [*new_models.values(), *new_files.values()]
    compare(
        "baseline.layout",
        "artifact",
        some(before, _LISTED),
        some(after, _LISTED),
        worse=bool(lost_models or lost_files),
    )
    raise_findings(
        finding(
            key.partition(" (")[0] if key in lost_models else key,
            f"The artifact no longer holds {name}. It has {some(after)}.",
            harm=key in lost_models,
        )
        for key, name in (lost_models | lost_files).items()
    )
