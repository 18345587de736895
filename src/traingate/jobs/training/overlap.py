"""Refuse a job whose results would be written over its own inputs."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from traingate.jobs.training.places import output_uri, tensorboard_uri
from traingate.jobs.training.request import PROGRAM, SUBMIT_DIRECTORY, hyperparameter
from traingate.runner.overlap import Destinations
from traingate.runner.storage import join, local_path

_OUTPUTS = ("model", "model.failed", "output")


def refuse_overlap(
    request: Mapping[str, Any], inputs: Iterable[tuple[str, str]], logs: Iterable[Path]
) -> None:
    """`inputs` has a channel's name and a URI for each object that the job is given."""
    destinations = Destinations()
    for uri, what in _destinations_of(request):
        destinations.add(uri, what)
    for log in logs:
        destinations.add(f"file://{log}", "the log")
    destinations.refuse_inputs(_with_code(request, inputs))


def is_earlier_output(request: Mapping[str, Any], uri: str) -> bool:
    """Whether a job has delivered this file into the local folder that this request's output goes to."""
    path, folder = local_path(uri), local_path(request["OutputDataConfig"]["S3OutputPath"])
    if not (path and folder and path.parent.resolve().is_relative_to(folder.resolve())):
        return False
    top = (path.parent.resolve() / path.name).relative_to(folder.resolve()).parts[0]
    return top.partition(".previous-")[0] in (
        output_uri(request, name).rpartition("/")[2] for name in _OUTPUTS
    )


def _destinations_of(request: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if "CheckpointConfig" in request:
        yield join(request["CheckpointConfig"]["S3Uri"], ""), "the job's checkpoints"
    if "TensorBoardOutputConfig" in request:
        yield join(tensorboard_uri(request), ""), "the job's TensorBoard files"
    for name in _OUTPUTS:
        yield output_uri(request, name), "the job's output"


def _with_code(request: Mapping[str, Any], inputs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Of a source folder only the script counts: results are commonly kept in a project's own folder."""
    if code := local_path(hyperparameter(request, SUBMIT_DIRECTORY) or ""):
        script = code / (hyperparameter(request, PROGRAM) or "") if code.is_dir() else code
        yield "the submitted code", f"file://{script}"
    yield from ((f"the channel {channel}", uri) for channel, uri in inputs)
