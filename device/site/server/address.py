"""The syntax of a server: `HOST`, `HOST:PORT`, or `[IPV6]:PORT`."""

import ipaddress
import re

DEFAULT_PORT = 4222

_SERVER_PATTERN = re.compile(r"(?:\[([\da-fA-F:.]+)\]|([\w.-]{1,253}))(?::(\d{1,5}))?", re.ASCII)


def split_server(server: str) -> tuple[str, int]:
    """Return the host, which may be a name, and the port. Raises `ValueError`."""
    if not (match := _SERVER_PATTERN.fullmatch(server)):
        raise ValueError(
            f'{server!r} is not of the form "192.0.2.1", "192.0.2.1:4222" or "[2001:db8::1]:4222"'
        )
    port = int(match[3] or DEFAULT_PORT)
    if not 1 <= port <= 65535:
        raise ValueError(f"the port of {server!r} is not from 1 to 65535")
    return match[1] or match[2], port


def parse_address(server: str) -> tuple[str, int]:
    """Return the IP address in its canonical form, and the port. Raises `ValueError`."""
    host, port = split_server(server)
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        raise ValueError(f"{host!r} is not an IP address, which the unit's sandbox needs") from None
    address = getattr(address, "ipv4_mapped", None) or address  # the sandbox filters its packets as IPv4
    if address.is_unspecified or address.is_multicast:
        raise ValueError(f"{host!r} is not the address of one host")
    return str(address), port


def format_server(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
