"""The console's listening socket. uvicorn limits requests, but not connections that never send one."""

import socket
from collections import Counter
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from device.console.config import ConsoleConfig
from device.domain.errors import ConfigError

MAX_CONNECTION_COUNT = 24  # a browser opens up to six


class Listener(socket.socket):
    """Past the limit, it ends the oldest connection of the address that has the most."""

    def __init__(self, config: ConsoleConfig) -> None:
        family = socket.AF_INET6 if ip_address(config.address).version == 6 else socket.AF_INET
        address = config.address, config.port
        try:
            server = socket.create_server(address, family=family, dualstack_ipv6=config.address == "::")
        except OSError as error:
            raise ConfigError(
                f"cannot listen on {address[0]}, port {address[1]}: {error.strerror}"
            ) from error
        super().__init__(fileno=server.detach())
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each response waits 40 ms for an ACK
        self._hosts: dict[socket.socket, str] = {}  # by connection, oldest first

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        self._hosts = {each: host for each, host in self._hosts.items() if each.fileno() >= 0}
        self._hosts[connection] = address[0]
        if len(self._hosts) > MAX_CONNECTION_COUNT:
            [(busiest_host, _)] = Counter(self._hosts.values()).most_common(1)
            del self._hosts[
                oldest := next(each for each, host in self._hosts.items() if host == busiest_host)
            ]
            with suppress(OSError):  # the peer may have gone
                oldest.shutdown(socket.SHUT_RDWR)
        return connection, address
