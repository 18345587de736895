"""Run goldens in an image, with one container and one import for those of each framework."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from traingate.errors import UndecidedError, UsageError
from traingate.frameworks import loaders_of
from traingate.frameworks.records import Framework
from traingate.goldens.compare import structure_differences, value_differences
from traingate.goldens.files import Golden
from traingate.goldens.known_breaks import known_break
from traingate.images.identity import resolve_image
from traingate.probes.diagnosis import explain
from traingate.probes.runner import ProbeError, run_tasks
from traingate.probes.tasks import with_frameworks
from traingate.serialization.pytree.arrays import tree_from_json

ReplayOutcome = Literal["passed", "does-not-load", "structure-differs", "values-differ", "not-run"]
_SENT = ("kind", "model", "model_path", "call", "imports", "inputs", "files")


@dataclass(frozen=True)
class Replay:
    """What came of running one golden in an image. `replay_goldens` makes them."""

    golden: Golden
    """The golden that was run."""
    outcome: ReplayOutcome
    """How the replay ended. `does-not-load` also covers a model that loads but does not run."""
    problem: str = ""
    """What went wrong. It is empty if the golden passed."""
    remedy: str = ""
    """What to do about the problem."""
    runtime: Mapping[str, str] = field(default_factory=dict)
    """The versions of the image's frameworks that loaded it."""
    _computed: bool = field(default=False, repr=False)

    @property
    def passed(self) -> bool:
        """Whether the model gave the recorded outputs, within the golden's tolerances."""
        return self.outcome == "passed"

    @property
    def known_break(self) -> str:
        """Why this failure of a bundled golden is no fault of the image. In any other case it is empty."""
        return known_break(self.golden, self.runtime) if self.outcome == "does-not-load" else ""


def replay_goldens(
    image: str,
    goldens: Sequence[Golden],
    *,
    timeout: float = 600,
    gpus: bool = False,
    environment: Mapping[str, str] | None = None,
) -> list[Replay]:
    """Run the goldens in the image, and return a result for each, in order.

    After a crash the rest get a new container.
    """
    return replay_each(image, goldens, timeout=timeout, gpus=gpus, environment=environment)


def replay_each(
    image: str, goldens: Sequence[Golden], *, compute_first: bool = False, **how: Any
) -> list[Replay]:
    """With `compute_first`, the first golden's framework begins by working out a known answer."""
    resolve_image(image)
    replays: list[Replay] = []
    tasks = [
        with_frameworks(frameworks_of(each), {key: each.content[key] for key in _SENT}) for each in goldens
    ]
    if compute_first:
        tasks[0]["compute"] = True
    results = run_tasks(image, "traingate.probes.inside.goldens.replay", tasks, **how)
    try:
        for golden, result in zip(goldens, results, strict=True):
            require_imported(image, frameworks_of(golden)[0], result)
            replays.append(replace(_judge(golden, result), _computed=result.get("computed", False)))
    except ProbeError as error:
        if not error.progress:
            raise
        runtime = error.progress["results"][-1]["versions"]
        for golden in goldens[len(replays) :]:
            problem = f"{golden.name}: not run. {error.problem}"
            replays.append(Replay(golden, "not-run", problem, error.remedy, runtime))
    return replays


def frameworks_of(golden: Golden) -> list[Framework]:
    """Only the one that recorded it: another would load it as bare tensors."""
    able = loaders_of(golden.kind, golden.content["files"])
    return [each for each in able if each.name in golden.content["versions"]][:1] or able[:1]


def require_imported(image: str, framework: Framework, result: Mapping[str, Any]) -> None:
    if result["step"] == "import":
        raise UndecidedError(
            f"{framework.title} cannot be imported in {image}: {result['error']}",
            f"These goldens need an image with a working {framework.title}.",
        )


def _judge(golden: Golden, result: Mapping[str, Any]) -> Replay:
    runtime = result["versions"]

    def replay(outcome: ReplayOutcome, problem: str, remedy: str) -> Replay:
        return Replay(golden, outcome, f"{golden.name}: {problem}", remedy, runtime)

    if result.get("crashed"):
        title = frameworks_of(golden)[0].title
        return replay("does-not-load", f"crashed {title}. {result['error']}", f"Try another {title} release.")
    if result["step"] == "unpack":
        raise UsageError(
            f"The model in {golden.path} cannot be unpacked: {result['error']}",
            "Restore the file from version control, and check that the image has a writable /tmp.",
        )
    if "error" in result:
        kind = "keras" if golden.kind == "bytecode" else golden.kind
        cause, remedy = explain(result["error"], kind, golden.versions, runtime)
        failure = "does not load" if result["step"] == "load" else "loads but does not run"
        return replay("does-not-load", f"{failure}: {cause}", remedy)
    found, atol, rtol = tree_from_json(result["outputs"]), golden.content["atol"], golden.content["rtol"]
    if difference := structure_differences(golden.outputs, found):
        remedy = "Callers of this model would break too. If the change is meant, record the golden again."
        return replay("structure-differs", f"structure differs: {difference}.", remedy)
    if difference := value_differences(golden.outputs, found, atol=atol, rtol=rtol):
        remedy = (
            "Compare the image with the one that recorded it (`traingate golden show`). If the difference "
            "is harmless, raise `atol` or `rtol` in the golden."
        )
        return replay("values-differ", f"values differ (atol {atol:g}, rtol {rtol:g}): {difference}.", remedy)
    return Replay(golden, "passed", runtime=runtime)
