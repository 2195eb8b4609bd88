"""Choose the site server's seed, address and port, keeping those of an earlier run, and write its files.

It runs on the system's Python, which may be 3.11 with no library but cryptography.
"""

import argparse
import json
import secrets
import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # root's files would be left in the user's checkout
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from deploy.site_server_files import CONFIG_NAME, write_private_file, write_server_config, write_server_file
from device.domain.errors import EarisError
from device.site.server.address import DEFAULT_PORT, format_server, parse_address, split_server
from device.site.server.nkeys import SEED_BYTES

_MIN_PORT = 1024  # the unit has no capabilities


def set_up_server(directory: Path, state_directory: Path, address: str | None, port: int | None) -> None:
    """A missing server file gives a new seed only if there is no config, since doors trust the old keys."""
    server_path, listener_path = directory / "server.toml", directory / "listener.env"
    seed, servers = _read_installed_file(server_path) if server_path.exists() else (None, [])
    if seed is None and not (directory / CONFIG_NAME).exists():
        seed = secrets.token_bytes(SEED_BYTES)
    installed_port = int(listener_path.read_text().removeprefix("PORT=")) if listener_path.exists() else None
    listed_host, listed_port = split_server(servers[0]) if servers else (None, DEFAULT_PORT)

    is_file_outdated = seed is not None and (address is not None or port is not None or not servers)
    if port is None:
        port = installed_port or listed_port
    if port != installed_port:
        _require_free_port(port)
    if is_file_outdated:
        host = _parse_address_option(address) if address else listed_host or find_primary_address()
        servers = [format_server(host, port)]

    directory.mkdir(mode=0o700, exist_ok=True)
    if seed is None:
        print(f"earis: {server_path} was moved away: the keys are kept, and that file is not updated")
    else:
        if is_file_outdated:
            write_server_file(server_path, servers, seed)  # first: the rest can be derived from it again
        write_server_config(directory, state_directory, seed)
        print(f"earis: doors connect to {', '.join(servers)}: keep that fixed, or give --address")
    write_private_file(listener_path, f"PORT={port}\n")


def find_primary_address() -> str:
    """Prefer the interface of the default route, then IPv4."""
    default_interfaces = [route.get("dev") for route in _query_network("route", "show", "default")][:1]
    candidates = [
        (interface["ifname"] not in default_interfaces, entry["family"] != "inet", entry["local"])
        for interface in _query_network("address", "show", "up")
        for entry in interface["addr_info"]
        if entry["scope"] == "global" and not entry.get("temporary")
    ]
    if not candidates:
        raise EarisError("this host has no network address: give the one that doors will use, with --address")
    address: str = min(candidates, key=lambda candidate: candidate[:2])[2]
    print(f"earis: the host's primary address is {address}")
    return address


def _query_network(*arguments: str) -> list[dict[str, Any]]:
    output = subprocess.run(["ip", "-json", *arguments], capture_output=True, check=True).stdout
    return [entry for entry in json.loads(output) if entry]  # a filtered interface is an empty object


def _parse_address_option(address: str) -> str:
    try:
        return parse_address(format_server(address.strip("[]"), DEFAULT_PORT))[0]
    except ValueError as error:
        raise EarisError(f"--address {address} is not one host's IP address, without a port") from error


def _read_installed_file(path: Path) -> tuple[bytes, list[str]]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        seed, servers = bytes.fromhex(settings["seed"]), settings["servers"]
        if len(seed) != SEED_BYTES:
            raise ValueError(f"seed has {len(seed)} bytes")
        return seed, [format_server(*split_server(server)) for server in servers]
    except (KeyError, TypeError, ValueError) as error:
        raise EarisError(f"{path} has no valid seed and servers: restore it from a backup") from error


def _require_free_port(port: int) -> None:
    if not _MIN_PORT <= port <= 65535:
        raise EarisError(f"--port must be from {_MIN_PORT} to 65535")
    try:
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            probe.bind(("", port))
    except OSError as error:
        raise EarisError(f"cannot use port {port} ({error.strerror}): choose another with --port") from error


def main() -> None:
    parser = argparse.ArgumentParser(prog="install.sh", usage=argparse.SUPPRESS)
    parser.add_argument("directory", type=Path)
    parser.add_argument("state_directory", type=Path)
    parser.add_argument("--address")
    parser.add_argument("--port", type=int)
    set_up_server(**vars(parser.parse_args()))


if __name__ == "__main__":
    try:
        main()
    except (EarisError, OSError) as error:
        sys.exit(f"earis: {error}")
