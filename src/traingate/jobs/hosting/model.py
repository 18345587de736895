"""Build and check CreateModel requests."""

from collections.abc import Iterator, Mapping
from typing import Any

from traingate.errors import UsageError
from traingate.jobs.names import LOCAL_ROLE, Location, Request, to_uri, unique_name
from traingate.jobs.validation import repeated, validate

_MAX_ENVIRONMENT_BYTES = 32 * 1024


def model_request(
    image: str,
    *,
    model: Location | None = None,
    environment: Mapping[str, str] | None = None,
    isolated: bool = False,
    name: str | None = None,
) -> Request:
    """Return a plain CreateModel request. `model` is a model.tar.gz, or a folder of what it would hold."""
    container: Request = {"Image": image, "Environment": dict(environment or {})}
    if model is not None:
        container["ModelDataUrl"] = to_uri(model)
    return {
        "ModelName": name or unique_name(),
        "ExecutionRoleArn": LOCAL_ROLE,
        "PrimaryContainer": container,
        "EnableNetworkIsolation": isolated,
    }


def validate_model(request: Mapping[str, Any]) -> None:
    validate({"ModelName": "unnamed", **request}, "CreateModel", _rule_problems)
    container = container_of(request)
    if len(request.get("Containers", ())) > 1:
        raise only_on_the_service("A model of several containers")
    if container.get("Mode") == "MultiModel":
        raise only_on_the_service("A multi-model endpoint")
    if "ModelPackageName" in container:
        raise only_on_the_service("A model from the model registry")


def container_of(request: Mapping[str, Any]) -> Mapping[str, Any]:
    container: Mapping[str, Any] = request.get("PrimaryContainer") or request["Containers"][0]
    return container


def only_on_the_service(what: str) -> UsageError:
    return UsageError(
        f"{what} runs only on SageMaker itself.",
        "Here, serve one model in one container, on a real-time endpoint or in a transform.",
    )


def _rule_problems(request: Mapping[str, Any]) -> Iterator[str]:
    if bool(request.get("PrimaryContainer")) == bool(request.get("Containers")):
        yield "The model needs either PrimaryContainer or Containers."
        return
    container = container_of(request)
    if not container.get("Image") and "ModelPackageName" not in container:
        yield "The container's Image is missing."
    if "ModelDataUrl" in container and "ModelDataSource" in container:
        yield "The container cannot have both ModelDataUrl and ModelDataSource."
    size = sum(
        len(f"{name}{value}".encode(errors="replace"))
        for name, value in container.get("Environment", {}).items()
    )
    if size > _MAX_ENVIRONMENT_BYTES:
        yield f"The container's Environment has {size:,} bytes; the maximum is {_MAX_ENVIRONMENT_BYTES:,}."
    channels = [source["ChannelName"] for source in container.get("AdditionalModelDataSources", ())]
    yield from (
        f"AdditionalModelDataSources has the ChannelName {name!r} twice." for name in repeated(channels)
    )
    yield from (f"The ChannelName {name!r} cannot name a folder." for name in channels if name in (".", ".."))
