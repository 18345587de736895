"""A training request's InputDataConfig, as the runner's channels and as inputdataconfig.json."""

from collections.abc import Mapping, Sequence
from typing import Any

from traingate.container_paths import DATA_FOLDER
from traingate.errors import UsageError
from traingate.jobs.training.cluster import Host
from traingate.runner.channels import Channel, list_samples, require_present
from traingate.runner.manifests import Sample, read_augmented_manifest
from traingate.runner.storage import Storage


def plan_channels(request: Mapping[str, Any], hosts: Sequence[Host], storage: Storage) -> list[Channel]:
    channels = []
    for index, entry in enumerate(request.get("InputDataConfig", ())):
        field = f"InputDataConfig[{index}] (channel {entry['ChannelName']})"
        source = entry["DataSource"].get("S3DataSource")
        if source is None:
            raise UsageError(
                f"{field}: a {next(iter(entry['DataSource']))} exists only on AWS.",
                "Use an S3DataSource with a file:// or s3:// location, or run the job on SageMaker.",
            )
        mode = entry.get("InputMode", request["AlgorithmSpecification"]["TrainingInputMode"])
        groups = source.get("InstanceGroupNames")
        channel = Channel(
            name=entry["ChannelName"],
            target=f"{DATA_FOLDER}/{entry['ChannelName']}",
            mode=mode,
            uri=source["S3Uri"],
            is_manifest=source["S3DataType"] != "S3Prefix",
            samples=_samples(source, mode, storage, field),
            receivers=sorted(host.name for host in hosts if not groups or host.group in groups),
            sharded=source.get("S3DataDistributionType") == "ShardedByS3Key",
            record_io=entry.get("RecordWrapperType") == "RecordIO",
            gzipped=entry.get("CompressionType") == "Gzip",
            shuffle_seed=entry.get("ShuffleConfig", {}).get("Seed"),
        )
        channels.append(channel)
    return channels


def _samples(source: Mapping[str, Any], mode: str, storage: Storage, field: str) -> list[Sample]:
    uri = source["S3Uri"]
    if source["S3DataType"] != "AugmentedManifestFile":
        return list_samples(storage, uri, field, is_manifest=source["S3DataType"] == "ManifestFile")
    require_present(uri, field)
    if mode != "Pipe":
        raise UsageError(f"{field}: an augmented manifest needs Pipe mode.", "Set InputMode to Pipe.")
    return list(read_augmented_manifest(storage, uri, source["AttributeNames"]))


def input_data_config(request: Mapping[str, Any], channels: Sequence[Channel], host: str) -> dict[str, Any]:
    return {
        channel.name: {
            **({"ContentType": entry["ContentType"]} if "ContentType" in entry else {}),
            "TrainingInputMode": channel.mode,
            "S3DistributionType": "ShardedByS3Key" if channel.sharded else "FullyReplicated",
            "RecordWrapperType": "RecordIO" if channel.record_io else "None",
        }
        for entry, channel in zip(request.get("InputDataConfig", ()), channels, strict=True)
        if host in channel.receivers
    }
