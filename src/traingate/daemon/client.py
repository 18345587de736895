"""Connect to Docker, and turn its failures into our errors."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from traingate.errors import InfrastructureError, UndecidedError, UsageError

if TYPE_CHECKING:
    from docker import APIClient

_SECONDS_PER_CALL = 300
_CONNECTIONS = 64  # A job holds one for each host's log.


def connect() -> "APIClient":
    """Return docker-py's low-level client for the daemon that the `docker` command would use."""
    return _connect(os.getpid(), os.environ.get("DOCKER_HOST"), os.environ.get("DOCKER_CONTEXT"))


@functools.cache
def _connect(_pid: int, host: str | None, context_name: str | None) -> "APIClient":
    import docker
    from docker.utils import kwargs_from_env

    settings: dict[str, Any] = {}
    try:
        settings = dict(kwargs_from_env())
        context = None if host else docker.ContextAPI.get_context(context_name)
        if context is not None and context.Name != "default":
            settings = {"base_url": context.Host, "tls": context.TLSConfig}
        return docker.APIClient(timeout=_SECONDS_PER_CALL, max_pool_size=_CONNECTIONS, **settings)
    except docker.errors.TLSParameterError as error:
        raise UndecidedError(
            "The TLS certificates for the Docker daemon are missing or incomplete.",
            "Point DOCKER_CERT_PATH at the folder of ca.pem, cert.pem and key.pem, or unset DOCKER_TLS_VERIFY.",
        ) from error
    except (docker.errors.DockerException, ValueError) as error:
        where = settings.get("base_url", "unix:///var/run/docker.sock")
        if "Permission denied" in str(error):
            raise UndecidedError(
                f"This user may not use the Docker daemon at {where}.",
                "Add the user to the docker group and log in again, or use rootless Docker.",
            ) from error
        raise UndecidedError(
            f"Docker is not reachable at {where}.",
            "Install and start Docker, or point DOCKER_HOST at a running daemon.",
        ) from error


@contextmanager
def docker_errors(action: str) -> Iterator[None]:
    """Report what docker-py raises as "Docker could not <action>: ..."."""
    import docker.errors
    import requests

    try:
        yield
    except (docker.errors.DockerException, requests.RequestException) as error:
        detail = getattr(error, "explanation", None) or error
        raise InfrastructureError(
            f"Docker could not {action}: {detail}", "Run `traingate doctor` to check this machine."
        ) from error


def hang_up(stream: Any) -> None:
    with suppress(Exception):  # docker-py cannot close every kind of transport.
        stream.close()


def create_from_config(config: dict[str, Any], platform: str | None = None) -> str:
    """Create a container from the Engine API's own fields, and return its id."""
    import docker.errors

    with docker_errors("create a container"):
        try:
            return str(connect().create_container_from_config(config, platform=platform)["Id"])
        except docker.errors.APIError as error:
            if "bind source path does not exist" in str(error):
                raise unseen_files(str(error.explanation)) from error
            if "Minimum memory limit" in str(error):
                raise UsageError(
                    f"The memory limit is too small for Docker ({error.explanation}).",
                    "Raise --memory or memory_bytes. A number with no unit counts bytes.",
                ) from error
            raise


def unseen_files(evidence: str) -> UndecidedError:
    return UndecidedError(
        f"The Docker daemon cannot see this machine's files ({evidence}).",
        "Run the daemon on this machine, or set TRAINGATE_SCRATCH to a folder that both see under one path.",
    )
