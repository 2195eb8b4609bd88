"""The `[site]` table of the config. Reading it needs no extra."""

from typing import Annotated

from msgspec import Meta

from device.domain.config_table import ConfigTable
from device.site.server.address import parse_address

MAX_SERVER_COUNT = 32
_SECONDS_PER_YEAR = 365 * 24 * 3600


class SiteConfig(ConfigTable, frozen=True):
    """The servers are IP addresses, so that the unit's sandbox can open to exactly these."""

    servers: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_SERVER_COUNT)]
    # How long a door may be out of contact before `device status` reports it.
    cut_off_seconds: Annotated[float, Meta(ge=1, le=_SECONDS_PER_YEAR)] = 600

    def __post_init__(self) -> None:
        for server in self.servers:
            parse_address(server)

    @property
    def addresses(self) -> list[tuple[str, int]]:
        return [parse_address(server) for server in self.servers]
