"""Build CreateTrainingJob requests, and fill in what a local request may leave out."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from traingate.errors import UsageError
from traingate.jobs.names import DEFAULT_MAX_SECONDS, LOCAL_ROLE, Location, Request, to_uri, unique_name

PROGRAM = "sagemaker_program"
SUBMIT_DIRECTORY = "sagemaker_submit_directory"


def build_request(
    image: str,
    *,
    output: Location,
    script: Location | None = None,
    source_dir: Location | None = None,
    inputs: Mapping[str, Location] | None = None,
    input_mode: str = "File",
    hyperparameters: Mapping[str, Any] | None = None,
    encoding: Literal["json", "str"] | None = None,
    hosts: int = 1,
    instance_type: str = "local",
    environment: Mapping[str, str] | None = None,
    metrics: Mapping[str, str] | None = None,
    isolated: bool = False,
    max_seconds: int | None = None,
    checkpoints: Location | None = None,
    name: str | None = None,
) -> Request:
    """Return a plain CreateTrainingJob request, which the caller may edit further.

    `encoding` says how hyperparameter values become strings: "json" as in the SDK's framework
    estimators (the default with a script), or "str" as in its generic Estimator.
    """
    encode = json.dumps if (encoding or ("json" if script else "str")) == "json" else str
    values = dict(hyperparameters or {})
    if script is not None:
        values |= _script_hyperparameters(Path(script), source_dir)
    elif source_dir is not None:
        raise UsageError("A source folder was given without a script.", "Name the script in it to run.")
    request: Request = {
        "AlgorithmSpecification": {"TrainingImage": image, "TrainingInputMode": input_mode},
        "OutputDataConfig": {"S3OutputPath": to_uri(output)},
        "ResourceConfig": {"InstanceType": instance_type, "InstanceCount": hosts},
        "HyperParameters": {key: encode(value) for key, value in values.items()},
        "EnableNetworkIsolation": isolated,
    }
    if name is not None:
        request["TrainingJobName"] = name
    if inputs:
        request["InputDataConfig"] = [channel_request(key, to_uri(path)) for key, path in inputs.items()]
    if environment:
        request["Environment"] = dict(environment)
    if metrics:
        definitions = [{"Name": metric, "Regex": pattern} for metric, pattern in metrics.items()]
        request["AlgorithmSpecification"]["MetricDefinitions"] = definitions
    if max_seconds is not None:
        request["StoppingCondition"] = {"MaxRuntimeInSeconds": max_seconds}
    if checkpoints is not None:
        request["CheckpointConfig"] = {"S3Uri": to_uri(checkpoints)}
    return with_defaults(request)


def channel_request(name: str, uri: str) -> dict[str, Any]:
    source = {"S3DataType": "S3Prefix", "S3Uri": uri, "S3DataDistributionType": "FullyReplicated"}
    return {"ChannelName": name, "DataSource": {"S3DataSource": source}}


def _script_hyperparameters(script: Path, source_dir: Location | None) -> dict[str, str]:
    if source_dir is None:
        if not script.is_file():
            raise UsageError(f"The script {script} does not exist.", "Give the path of the training script.")
        return {PROGRAM: script.name, SUBMIT_DIRECTORY: to_uri(script)}
    folder = Path(to_uri(source_dir).removeprefix("file://"))
    found = [path for path in (folder / script, script.absolute()) if path.is_file()]
    if not found or not found[0].is_relative_to(folder):
        raise UsageError(
            f"There is no script {script} in {folder}.", "Give its path within the source folder."
        )
    return {PROGRAM: found[0].relative_to(folder).as_posix(), SUBMIT_DIRECTORY: to_uri(folder)}


def with_defaults(request: Mapping[str, Any]) -> Request:
    """Return a copy with a name, role, volume size and time limit."""
    filled = copy.deepcopy(dict(request))
    filled.setdefault("TrainingJobName", unique_name())
    filled.setdefault("RoleArn", LOCAL_ROLE)
    for section, key, default in (
        ("ResourceConfig", "VolumeSizeInGB", 30),
        ("StoppingCondition", "MaxRuntimeInSeconds", DEFAULT_MAX_SECONDS),
    ):
        if isinstance(filled.setdefault(section, {}), dict):
            filled[section].setdefault(key, default)
    return filled


def hyperparameter(request: Mapping[str, Any], name: str) -> str | None:
    """Return a text hyperparameter, whichever way it was encoded."""
    value: str | None = request.get("HyperParameters", {}).get(name)
    try:
        decoded = json.loads(value or "")
    except (ValueError, RecursionError):
        return value
    return decoded if isinstance(decoded, str) else value
