"""The `[console]` table of the config. Reading it does not need the extra."""

from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from device.domain.config_table import ConfigTable, require_pattern

CONSOLE_USER = "earis-console"  # the unit's user and group
PRIVATE_NETWORKS = (
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16"),
    *("fc00::/7", "fe80::/10"),
)


class ConsoleConfig(ConfigTable, frozen=True):
    address: str = "0.0.0.0"
    port: Annotated[int, Meta(ge=1024, le=65535)] = 8443
    host_names: tuple[str, ...] = ()  # besides the system's own
    networks: tuple[str, ...] = PRIVATE_NETWORKS  # that systemd lets connect, besides loopback
    tls: bool = True
    certificate: Path | None = None  # None: one is made on the device
    key: Path | None = None
    remote_unlock: bool = False
    socket: Path = Path("/run/earis/console.sock")

    def __post_init__(self) -> None:
        for network in self.networks:
            require_pattern(r"[\da-fA-F.:/]+", network, "networks holds addresses such as 192.168.1.0/24")
            ip_network(network)
        for name in self.host_names:
            require_pattern(r"[\w-]{1,63}(\.[\w-]{1,63})*", name, "host_names holds bare names, with no port")
        for path in filter(None, (self.certificate, self.key, self.socket)):
            require_pattern(
                r"[^%\\\x00-\x1f]+", str(path), f"{path} has a character that systemd would interpret"
            )
        if not ip_address(self.address).is_loopback and not self.tls:
            raise ValueError('tls = false is only for address = "127.0.0.1", as passwords would be readable')
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        if self.certificate and not self.tls:
            raise ValueError("certificate has no use with tls = false")

    def list_host_names(self, system_name: str) -> list[str]:
        """Return the names that a request may be for. The first is the one to show."""
        label = system_name.partition(".")[0]
        names = (*self.host_names, f"{label}.local", system_name, "localhost")
        return list(dict.fromkeys(name.lower() for name in names))

    def format_url(self, system_name: str) -> str:
        address = ip_address(self.address)
        if address.is_unspecified or self.host_names:
            host = self.list_host_names(system_name)[0]
        else:
            host = f"[{address}]" if address.version == 6 else str(address)
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}/"


class ConsoleOnlyConfig(Struct):
    """Ignores the other tables. Under systemd, the console is given none of them."""

    console: ConsoleConfig
