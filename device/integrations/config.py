"""The `[mqtt]` and `[osdp]` tables of the config. Reading them needs neither extra."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from device.domain.config_table import ConfigTable, require_pattern

# Published in the OSDP standard for initial set-up, so it is not secret.
WELL_KNOWN_OSDP_KEY = bytes(range(0x30, 0x40))

OsdpAddress = Annotated[int, Meta(ge=0, le=126)]
BaudRate = Literal[9600, 19200, 38400, 57600, 115200, 230400]


class MqttConfig(ConfigTable, frozen=True):
    """The broker connection, and whether its commands are accepted."""

    host: str
    door_id: str  # no default, or one UNLOCK would open every door that kept it
    name: str | None = None  # None: the id
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None  # None: the protocol's own
    tls: bool = True
    ca_file: Path | None = None  # None: the system's certificates
    username: str | None = None
    password: str | None = None
    discovery_prefix: str = "homeassistant"
    remote_unlock: bool = False

    def __post_init__(self) -> None:
        require_pattern(
            r"[\w.-]{1,253}|[\da-fA-F:]+", self.host, "host is a bare name or address, with no port"
        )
        require_pattern(r"[\w-]{1,64}", self.door_id, "door_id takes up to 64 of A-Z, a-z, 0-9, _ and -")
        require_pattern(r"[\w-]+(/[\w-]+)*", self.discovery_prefix, "discovery_prefix is not a plain topic")
        if self.ca_file and not self.tls:
            raise ValueError("ca_file has no use with tls = false")
        if self.password and not self.username:
            raise ValueError("password needs a username")

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)


class OsdpConfig(ConfigTable, frozen=True):
    """The door's identity as a card reader on an access panel's RS-485 bus."""

    port: str
    key: str | None = None  # None: a panel sets it, after `device pair`
    address: OsdpAddress = 0
    baud_rate: BaudRate = 9600
    card_bits: Literal[26, 34] = 26

    def __post_init__(self) -> None:
        require_pattern(r"/dev/[\w./:+-]+", self.port, 'port is a serial device, such as "/dev/ttyUSB0"')
        if self.key is None:
            return
        require_pattern(r"[\da-fA-F]{32}", self.key, "key is 32 hexadecimal digits")
        key = bytes.fromhex(self.key)
        if key == WELL_KNOWN_OSDP_KEY or len(set(key)) == 1:
            raise ValueError("key is a well-known or trivial value; generate one with `openssl rand -hex 16`")
