"""Everything about a transform that is settled before a container starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from traingate.jobs.hosting.model import container_of, validate_model
from traingate.jobs.hosting.model_files import model_sources
from traingate.jobs.names import Request
from traingate.jobs.transform.inputs import find_inputs
from traingate.jobs.transform.outputs import Outputs
from traingate.jobs.transform.request import checked_request, doubts_about
from traingate.runner.logs import log_paths
from traingate.runner.options import JobOptions
from traingate.runner.storage import Storage, StoredObject


@dataclass(frozen=True)
class Plan:
    request: Request
    storage: Storage
    sources: Sequence[StoredObject]
    shares: Mapping[str, Sequence[StoredObject]]
    """The objects of each host that has any."""
    outputs: Outputs
    warnings: Sequence[str]


def plan_transform(request: Mapping[str, Any], model: Mapping[str, Any], options: JobOptions) -> Plan:
    validate_model(model)
    filled = checked_request(request, model)
    storage = Storage(options.s3_client)
    sources = find_inputs(filled, storage)
    count = filled["TransformResources"]["InstanceCount"]
    shares = {f"algo-{index + 1}": sources[index::count] for index in range(min(count, len(sources)))}
    outputs = Outputs(filled["TransformOutput"]["S3OutputPath"], sources, storage)
    outputs.refuse_overlap(_other_inputs(filled, model, storage), log_paths(options, len(shares)))
    outputs.refuse_clashes()
    warnings = list(doubts_about(filled))
    if len(shares) < count:
        warnings.append(
            f"Only {len(shares)} of the {count} instances had work, as each object goes whole to one of them."
        )
    return Plan(filled, storage, sources, shares, outputs, warnings)


def _other_inputs(
    request: Mapping[str, Any], model: Mapping[str, Any], storage: Storage
) -> Iterator[tuple[str, str]]:
    source = request["TransformInput"]["DataSource"]["S3DataSource"]
    if source["S3DataType"] == "ManifestFile":
        yield "TransformInput", source["S3Uri"]
    for files in model_sources(container_of(model), storage):
        yield from (("the model", stored.uri) for stored in storage.list(files.uri))
