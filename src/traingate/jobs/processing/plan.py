"""A processing request, as the runner's `RunSpec`."""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from traingate.errors import UsageError
from traingate.images.identity import Image, resolve_image
from traingate.jobs.instances import base_environment, check_architecture, wants_gpus
from traingate.jobs.names import Request, arn
from traingate.jobs.preferences import instance_choices
from traingate.jobs.processing.request import inputs_of, outputs_of
from traingate.jobs.service_model import service_shapes
from traingate.jobs.validation import LOCAL_INSTANCE_TYPES
from traingate.runner.channels import Channel, list_samples
from traingate.runner.logs import log_paths
from traingate.runner.options import JobOptions
from traingate.runner.overlap import Destinations
from traingate.runner.spec import HostSpec, RunSpec, Synced, check_options, require_room_for
from traingate.runner.storage import Storage, join

MESSAGE_FILE = "/opt/ml/output/message"
_CONFIG_FIELDS = (
    *("AppSpecification", "Environment", "ProcessingInputs", "ProcessingOutputConfig"),
    *("ProcessingResources", "RoleArn", "StoppingCondition", "ProcessingJobName"),
)


def plan_processing(request: Request, options: JobOptions) -> RunSpec:
    cluster = instance_choices(request["ProcessingResources"]["ClusterConfig"])[0]
    field = "ProcessingResources.ClusterConfig"
    require_room_for(cluster["InstanceCount"], field)
    names = [f"algo-{number + 1}" for number in range(cluster["InstanceCount"])]
    check_options(options, names)
    if options.interrupt_after_seconds is not None:
        raise UsageError("A processing job has no spot instances to lose.", "Drop --interrupt-after.")
    storage = Storage(options.s3_client)
    channels = [_channel(entry, names, storage) for entry in inputs_of(request)]
    outputs = [_output(entry, storage) for entry in outputs_of(request)]
    _refuse_overlap(request, channels, options, len(names))
    image = resolve_image(request["AppSpecification"]["ImageUri"])
    check_architecture(image, cluster["InstanceType"], f"{field}.InstanceType")
    isolated = bool(request.get("NetworkConfig", {}).get("EnableNetworkIsolation"))
    folders = [each.target for each in outputs] + [each.target for each in channels if each.mode == "File"]
    return RunSpec(
        image=image,
        command=_command(request["AppSpecification"], image),
        environment={**base_environment(options, isolated), **request.get("Environment", {})},
        hosts=[
            HostSpec(name, wants_gpus(cluster["InstanceType"], options), _config_files(request, name, names))
            for name in dict.fromkeys([*options.host_order, *names])
        ],
        options=options,
        storage=storage,
        isolated=isolated,
        folders=[str(PurePosixPath(MESSAGE_FILE).parent), *sorted(folders)],  # A folder before those in it.
        channels=channels,
        synced=outputs,
        stop_signal="SIGINT",
    )


def _channel(entry: Mapping[str, Any], hosts: list[str], storage: Storage) -> Channel:
    source = entry["S3Input"]
    is_manifest = source["S3DataType"] == "ManifestFile"
    return Channel(
        name=entry["InputName"],
        target=str(PurePosixPath(source["LocalPath"])),
        mode=source.get("S3InputMode", "File"),
        uri=source["S3Uri"],
        is_manifest=is_manifest,
        samples=list_samples(
            storage, source["S3Uri"], f"The input {entry['InputName']}", is_manifest=is_manifest
        ),
        receivers=hosts,
        sharded=source.get("S3DataDistributionType") == "ShardedByS3Key",
        gzipped=source.get("S3CompressionType") == "Gzip",
    )


def _output(entry: Mapping[str, Any], storage: Storage) -> Synced:
    place = entry["S3Output"]
    storage.require_writable(place["S3Uri"], f"The output {entry['OutputName']}")
    target = str(PurePosixPath(place["LocalPath"]))
    return Synced(target, place["S3Uri"], continuous=place["S3UploadMode"] == "Continuous")


def _refuse_overlap(request: Request, channels: list[Channel], options: JobOptions, hosts: int) -> None:
    destinations = Destinations()
    for entry in outputs_of(request):
        destinations.add(join(entry["S3Output"]["S3Uri"], ""), f"the output {entry['OutputName']}")
    for log in log_paths(options, hosts):
        destinations.add(f"file://{log}", "the log")
    destinations.refuse_inputs((f"the input {each.name}", uri) for each in channels for uri in each.uris())


def _command(app: Mapping[str, Any], image: Image) -> list[str]:
    """As in Docker, a new entrypoint drops the image's CMD too."""
    if "ContainerEntrypoint" in app:
        return [*app["ContainerEntrypoint"], *app.get("ContainerArguments", ())]
    if command := [*image.entrypoint, *app.get("ContainerArguments", image.config.get("Cmd") or ())]:
        return command
    raise UsageError(
        f"{image.reference} has no ENTRYPOINT or CMD, and a processing job adds no argument.",
        "Give AppSpecification.ContainerEntrypoint.",
    )


def _config_files(request: Request, host: str, hosts: list[str]) -> dict[str, str]:
    whole = _with_nulls(request, "CreateProcessingJobRequest")
    cluster = whole["ProcessingResources"]["ClusterConfig"]
    cluster |= instance_choices(cluster)[0]
    cluster["InstanceType"] = LOCAL_INSTANCE_TYPES.get(cluster["InstanceType"], cluster["InstanceType"])
    config = {"ProcessingJobArn": arn("processing-job", request["ProcessingJobName"])}
    return {
        "/opt/ml/config/resourceconfig.json": json.dumps({"current_host": host, "hosts": sorted(hosts)}),
        "/opt/ml/config/processingjobconfig.json": json.dumps(
            config | {key: whole[key] for key in _CONFIG_FIELDS}
        ),
    }


def _with_nulls(value: Any, shape_name: str) -> Any:
    """The config file names every field, with null for those that are not set."""
    shape = service_shapes()[shape_name]
    if value is not None and shape["type"] == "structure":
        return {
            name: _with_nulls(value.get(name), member["shape"]) for name, member in shape["members"].items()
        }
    if value is not None and shape["type"] == "list":
        return [_with_nulls(item, shape["member"]["shape"]) for item in value]
    return value
