"""A private network for each job."""

import ipaddress
import os
import threading
from typing import Any

from traingate.daemon.client import connect, docker_errors
from traingate.daemon.workspace import Workspace

_SECONDS_TO_WAIT_FOR_ADDRESSES = 600


def is_closed_off(isolated: bool) -> bool:
    return isolated or os.environ.get("TRAINGATE_OFFLINE", "") not in ("", "0")


class JobNetwork:
    def __init__(self, workspace: Workspace, isolated: bool, cancelled: threading.Event) -> None:
        self.name = workspace.name
        self.closed_off = is_closed_off(isolated)
        self._labels, self._cancelled = workspace.labels, cancelled
        self._exists = False

    @docker_errors("create a network")
    def create(self) -> None:
        import docker.errors

        # An internal network alone still reaches the machine itself, through the bridge's own address.
        options = {"com.docker.network.bridge.inhibit_ipv4": "true"} if self.closed_off else {}
        for second in range(_SECONDS_TO_WAIT_FOR_ADDRESSES, -1, -1):
            try:
                connect().create_network(
                    self.name, "bridge", options, internal=self.closed_off, labels=self._labels
                )
                self._exists = True
                return
            except docker.errors.APIError as error:
                # Docker has addresses for about 30 networks; further jobs wait for one to end.
                if "address pool" not in str(error) or not second or self._cancelled.wait(1):
                    raise

    def host_config(self) -> dict[str, Any]:
        # With ndots set, Docker's resolver denies an absent peer at once. Otherwise the look-up would wait
        # and retry, and so hide a program that does not.
        config = {"NetworkMode": self.name, "DnsOptions": ["ndots:1"]}
        # It would also forward other names to the machine's resolver, and so off the network.
        return config | ({"Dns": ["127.0.0.1"], "DnsSearch": ["."]} if self.closed_off else {})

    def port_bindings(self, port: int | None) -> dict[str, Any]:
        """Docker publishes nothing from a closed network."""
        if port is None or self.closed_off:
            return {}
        return {f"{port}/tcp": [{"HostIp": "127.0.0.1", "HostPort": ""}]}

    def endpoint_config(self, host: str) -> dict[str, Any]:
        return {"EndpointsConfig": {self.name: {"Aliases": [host]}}}

    def unused_address(self) -> str:
        with docker_errors("inspect a network"):
            pools = connect().inspect_network(self.name)["IPAM"]["Config"]
        return str(ipaddress.ip_network(pools[0]["Subnet"])[-2])

    def remove(self) -> None:
        if self._exists:
            with docker_errors("remove a network"):
                connect().remove_network(self.name)
