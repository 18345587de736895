"""Everything that can be settled, and refused, before a container exists."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traingate.container_paths import (
    CODE_FOLDER,
    DATA_FOLDER,
    MODEL_FOLDER,
    OUTPUT_DATA_FOLDER,
    OUTPUT_FOLDER,
)
from traingate.daemon.workspace import Workspace
from traingate.images.files import ImageFiles
from traingate.images.identity import Image, resolve_image
from traingate.jobs.instances import base_environment, check_architecture, wants_gpus
from traingate.jobs.names import Request, arn
from traingate.jobs.training.channels import input_data_config, plan_channels
from traingate.jobs.training.cluster import Host, plan_hosts, resource_config
from traingate.jobs.training.code import STAND_IN_ARCHIVE, stage_code
from traingate.jobs.training.overlap import is_earlier_output
from traingate.jobs.training.places import tensorboard_uri
from traingate.jobs.training.request import PROGRAM, hyperparameter
from traingate.jobs.training.rules import validate_request
from traingate.runner.channels import Channel, folders_to_mount
from traingate.runner.options import JobOptions
from traingate.runner.spec import HostSpec, RunSpec, Synced, check_options
from traingate.runner.storage import Storage

_CONFIG_FOLDER = "/opt/ml/input/config"
# /opt/ml itself is not mounted, so code that an image bakes in stays visible, as on SageMaker.
_FOLDERS = (MODEL_FOLDER, OUTPUT_FOLDER, OUTPUT_DATA_FOLDER, "/opt/ml/input", _CONFIG_FOLDER, DATA_FOLDER)


@dataclass(frozen=True)
class Plan:
    request: Request
    """As the containers see it: submitted code has its path inside them."""
    workspace: Workspace
    spec: RunSpec
    code_archive: Path | None = None
    """The submitted code, on this machine."""


def plan_job(request: Request, options: JobOptions, workspace: Workspace) -> Plan:
    validate_request(request)
    hosts = plan_hosts(request["ResourceConfig"], options.host_order)
    check_options(options, [host.name for host in hosts])
    storage = Storage(options.s3_client)
    staged, code_archive = stage_code(request, workspace.folder("code"), storage)
    validate_request(staged)  # The code channel counts toward the limits.
    channels = plan_channels(staged, hosts, storage)
    for section, key in (
        ("OutputDataConfig", "S3OutputPath"),
        ("CheckpointConfig", "S3Uri"),
        ("TensorBoardOutputConfig", "S3OutputPath"),
    ):
        if section in request:
            storage.require_writable(request[section][key], f"{section}.{key}")
    image = resolve_image(request["AlgorithmSpecification"]["TrainingImage"])
    for host in hosts:
        check_architecture(image, host.instance_type, "ResourceConfig.InstanceType")
    isolated = bool(request.get("EnableNetworkIsolation"))
    code: dict[str, str | Path] = {STAND_IN_ARCHIVE: code_archive} if code_archive and not isolated else {}
    spec = RunSpec(
        image=image,
        command=start_command(request, image),
        environment={
            **base_environment(options, isolated),
            **request.get("Environment", {}),
            "TRAINING_JOB_NAME": request["TrainingJobName"],
            "TRAINING_JOB_ARN": arn("training-job", request["TrainingJobName"]),
        },
        hosts=[
            HostSpec(
                host.name,
                wants_gpus(host.instance_type, options),
                {**_config_files(staged, channels, host, hosts), **code},
            )
            for host in hosts
        ],
        options=options,
        storage=storage,
        isolated=isolated,
        folders=[*_FOLDERS, *([CODE_FOLDER] if _needs_code_folder(request, image) else [])],
        channels=channels,
        mounted_channels=folders_to_mount(channels, options.watch_channels, workspace.path),
        synced=list(_synced_folders(request)),
    )
    return Plan(staged, workspace, spec, code_archive)


def start_command(request: Mapping[str, Any], image: Image) -> list[str]:
    algorithm = request["AlgorithmSpecification"]
    if "ContainerEntrypoint" in algorithm:
        return [*algorithm["ContainerEntrypoint"], *algorithm.get("ContainerArguments", ())]
    return [*image.entrypoint, *algorithm.get("ContainerArguments", ["train"])]


def _config_files(request: Request, channels: list[Channel], host: Host, hosts: list[Host]) -> dict[str, str]:
    contents = {
        "resourceconfig": resource_config(host, hosts),
        "hyperparameters": request.get("HyperParameters", {}),
        "inputdataconfig": input_data_config(request, channels, host.name),
    }
    return {f"{_CONFIG_FOLDER}/{name}.json": json.dumps(content) for name, content in contents.items()}


def _needs_code_folder(request: Request, image: Image) -> bool:
    """A user other than root cannot create /opt/ml/code, so one is provided unless code is baked there."""
    if image.user.partition(":")[0] in ("", "0", "root") or not hyperparameter(request, PROGRAM):
        return False
    with ImageFiles(image) as files:
        return files.stat(CODE_FOLDER) is None or not files.walk(CODE_FOLDER, 2)


def _synced_folders(request: Request) -> Iterator[Synced]:
    if config := request.get("CheckpointConfig"):
        # The output may share the checkpoints' folder. What the job is never given, it cannot delete.
        target = config.get("LocalPath", "/opt/ml/checkpoints")
        yield Synced(target, config["S3Uri"], lambda uri: not is_earlier_output(request, uri))
    if config := request.get("TensorBoardOutputConfig"):
        yield Synced(config.get("LocalPath", "/opt/ml/output/tensorboard"), tensorboard_uri(request))
