"""How this process reaches a container's port, from an address other than the container's loopback.

An open network publishes the port on 127.0.0.1. A closed one has no link to this machine at all, so a porter
inside it makes sockets and hands them out. The bytes then go straight to the server, and nothing leads back.
"""

import os
import socket
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from traingate.daemon import containers
from traingate.daemon.client import connect, docker_errors
from traingate.daemon.idle import empty_image
from traingate.daemon.workspace import Workspace
from traingate.errors import InfrastructureError
from traingate.runner.network import JobNetwork

_PORTER = """
import socket
with socket.socket(socket.AF_UNIX) as line:
    line.connect("/door/line")
    while line.recv(1):
        with socket.socket() as made:
            socket.send_fds(line, [b"."], [made.fileno()])
"""
# The image may have no program to spare, so the porter is this machine's Python in an empty image.
_SYSTEM = ("/usr", "/lib", "/lib64", "/etc/ld.so.cache")
_PORTER_SECONDS = 60


class Door:
    """Call `build` before the network is ready, `open` after it, and `lead_to` once the container runs."""

    def __init__(self, workspace: Workspace, network: JobNetwork, port: int) -> None:
        self._workspace, self._network, self._port = workspace, network, port
        self._address: tuple[str, int] | None = None
        self._cleanup = ExitStack()
        self._porter: str | None = None
        self._line: socket.socket | None = None
        self._asking = threading.Lock()

    def build(self) -> None:
        if not self._network.closed_off:
            return
        if sys.platform != "linux":
            raise _no_porter("this system is not Linux")
        folder = self._workspace.folder("door")
        self._listener = self._cleanup.enter_context(_listen_in(folder))
        python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        shared = {*filter(os.path.exists, _SYSTEM), os.path.realpath(sys.base_prefix)}
        self._porter = containers.create_container(
            self._workspace,
            self._cleanup.enter_context(empty_image(self._workspace.labels)),
            mounts=[containers.Mount(folder, "/door"), *(containers.Mount(Path(at), at) for at in shared)],
            config={"Entrypoint": [python, "-I", "-S", "-c", _PORTER], "Cmd": []},
            host_config=self._network.host_config(),
        )
        self._cleanup.callback(containers.remove_container, self._porter)

    def open(self) -> None:
        if self._porter is None:
            return
        try:
            containers.start_container(self._porter)
        except containers.CannotStartError as error:
            raise _no_porter(error.problem) from error
        self._listener.settimeout(0.5)
        for _ in range(2 * _PORTER_SECONDS):
            try:
                self._line = self._cleanup.enter_context(self._listener.accept()[0])
                return
            except TimeoutError:
                if not _inspect(self._porter)["State"]["Running"]:
                    break
        raise _no_porter("this machine's Python did not answer from a container")

    def lead_to(self, container: str) -> None:
        """A container that has already exited has no address, and every connection is then refused."""
        settings = _inspect(container)["NetworkSettings"]
        if self._network.closed_off:
            address = settings["Networks"][self._network.name]["IPAddress"]
            self._address = (address, self._port) if address else None
        elif published := (settings["Ports"] or {}).get(f"{self._port}/tcp"):
            self._address = ("127.0.0.1", int(published[0]["HostPort"]))

    def connect(self, seconds: float) -> socket.socket:
        with self._asking:
            if (address := self._address) is None:
                raise ConnectionRefusedError("the container is not running")
            made = self._from_porter(self._line) if self._line else socket.socket()
        try:
            made.settimeout(seconds)
            made.connect(address)
        except BaseException:
            made.close()
            raise
        return made

    @staticmethod
    def _from_porter(line: socket.socket) -> socket.socket:
        try:
            line.sendall(b".")
            (descriptor,) = socket.recv_fds(line, 1, 1)[1]
        except (OSError, ValueError) as error:
            raise _no_porter("the container that stood in it for this machine is gone") from error
        os.set_inheritable(descriptor, False)
        return socket.socket(fileno=descriptor)

    def close(self) -> None:
        with self._asking:
            self._address = None
        self._cleanup.close()


def _listen_in(folder: Path) -> socket.socket:
    """A socket's path may have only 107 bytes, so the folder is named by its descriptor."""
    listener, descriptor = socket.socket(socket.AF_UNIX), os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        listener.bind(f"/proc/self/fd/{descriptor}/line")
    finally:
        os.close(descriptor)
    (folder / "line").chmod(0o666)
    listener.listen()
    return listener


def _inspect(container: str) -> dict[str, Any]:
    with docker_errors("inspect a container"):
        return dict(connect().inspect_container(container))


def _no_porter(why: str) -> InfrastructureError:
    return InfrastructureError(
        f"No request can be brought into the closed network: {why}.",
        "Run Docker on this Linux machine, or serve without network isolation and TRAINGATE_OFFLINE.",
    )
