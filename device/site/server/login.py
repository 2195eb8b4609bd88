"""The server file, and the login that each door gets from it. Neither needs the extra."""

import ipaddress
import re
import secrets
import socket
from pathlib import Path
from typing import Annotated

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from msgspec import Meta, Struct

from device.config_file import read_config_file, read_config_text
from device.domain.config_table import ConfigTable, require_pattern
from device.domain.errors import ConfigError
from device.site.server.address import format_server, parse_address, split_server
from device.site.server.authority import Authority, sign_user_jwt
from device.site.server.config import MAX_SERVER_COUNT
from device.site.server.nkeys import SEED_BYTES, KeyRole, NKey, decode_user_seed


class Login(Struct, frozen=True):
    """How one door verifies the server, and authenticates to it. Doors store it: keep the fields' names."""

    id: str = ""  # the user's public nkey, or "" if Earis cannot revoke the login
    ca_certificate: str | None = None  # None: the system's certificates
    tls_name: str | None = None  # None: the name in `host_names`, else the address
    host_names: dict[str, str] = {}  # by server
    user: str | None = None
    password: str | None = None
    token: str | None = None
    user_jwt: str | None = None
    user_seed: bytes | None = None

    def __repr__(self) -> str:
        return f"Login(id={self.id!r})"  # without the secrets


class ServerAccess(Struct, frozen=True):
    """The content of a server file, which refers to no other file and to no DNS name."""

    servers: tuple[str, ...]
    shared_login: Login  # has no credentials if there is a seed
    seed: bytes | None = None  # None: Earis does not manage the server

    def __repr__(self) -> str:
        return f"ServerAccess(servers={self.servers!r})"


class _ServerFile(ConfigTable, frozen=True):
    servers: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_SERVER_COUNT)]
    ca_file: Path | None = None
    ca_certificate: str | None = None
    tls_name: str | None = None
    seed: str | None = None
    user: str | None = None
    password: str | None = None
    token: str | None = None
    credentials_file: Path | None = None

    def __post_init__(self) -> None:
        if bool(self.user) != bool(self.password):
            raise ValueError("user and password are needed together")
        if sum(map(bool, (self.user, self.token, self.credentials_file, self.seed))) != 1:
            raise ValueError("set exactly one of user, token, credentials_file and the installer's seed")
        if self.ca_file is not None and self.ca_certificate is not None:
            raise ValueError("set ca_file or ca_certificate, not both")
        if self.seed:
            require_pattern(r"[\da-fA-F]{64}", self.seed, "seed is not 64 hexadecimal digits")
        if self.tls_name is not None:
            require_pattern(r"[\w-]{1,63}(\.[\w-]{1,63})*", self.tls_name, "tls_name is not a host name")


def read_server_file(path: Path) -> ServerAccess:
    """Paths in the file are relative to its directory. Raises `ConfigError`."""
    settings = read_config_file(path, _ServerFile, required_key="servers")
    try:
        return _build_access(settings)
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from error


def create_login(access: ServerAccess) -> Login:
    """Return a new login if Earis manages the server, else the one that all doors share."""
    if access.seed is None:
        return access.shared_login
    return issue_login(access, Authority(access.seed).site_account, secrets.token_bytes(SEED_BYTES))


def issue_login(access: ServerAccess, account: NKey, user_seed: bytes) -> Login:
    user = NKey(KeyRole.USER, user_seed)
    return msgspec.structs.replace(
        access.shared_login, id=user.public_key, user_jwt=sign_user_jwt(account, user), user_seed=user_seed
    )


def _build_access(settings: _ServerFile) -> ServerAccess:
    host_names = {server: host for entry in settings.servers for server, host in _resolve_server(entry)}
    if len(host_names) > MAX_SERVER_COUNT:
        raise ValueError(f"servers resolves to {len(host_names)} addresses; the limit is {MAX_SERVER_COUNT}")
    first_host, *other_hosts = set(host_names.values())
    # A single name stays valid when [site] servers is changed to a new address.
    common_name = None if other_hosts or _is_ip_address(first_host) else first_host
    ca_text = read_config_text(settings.ca_file) if settings.ca_file else settings.ca_certificate
    user_jwt, user_seed = (
        _read_credentials(settings.credentials_file) if settings.credentials_file else (None, None)
    )
    login = Login(
        ca_certificate=None if ca_text is None else _extract_certificates(ca_text),
        tls_name=settings.tls_name or common_name,
        host_names=host_names,
        user=settings.user or None,
        password=settings.password or None,
        token=settings.token or None,
        user_jwt=user_jwt,
        user_seed=user_seed,
    )
    return ServerAccess(tuple(host_names), login, bytes.fromhex(settings.seed) if settings.seed else None)


def _resolve_server(entry: str) -> list[tuple[str, str]]:
    """Return each address of `entry` as a server, paired with the host that its certificate must name."""
    if "@" in entry:
        raise ValueError("a URL in servers holds a login: move that to user and password, or to token")
    host, port = split_server(re.sub(r"^(nats|tls)://|/$", "", entry))
    if _is_ip_address(host):
        addresses = [host]
    else:
        try:
            addresses = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except OSError as error:
            raise ValueError(f"cannot resolve {host}: {error.strerror}") from error
    return [(format_server(*parse_address(format_server(address, port))), host) for address in addresses]


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _extract_certificates(text: str) -> str:
    """Drop the rest of a PEM file, so that a private key in it never reaches a door."""
    try:
        certificates = x509.load_pem_x509_certificates(text.encode())
    except ValueError as error:
        raise ValueError("ca_file or ca_certificate holds no valid certificate in PEM format") from error
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates)


def _read_credentials(path: Path) -> tuple[str, bytes]:
    text = read_config_text(path)
    jwt, seed = (
        re.search(rf"^{pattern}$", text, re.MULTILINE) for pattern in (r"eyJ[\w.-]+", r"SU[A-Z2-7]+")
    )
    if not (jwt and seed):
        raise ValueError(f"{path} is not a NATS .creds file, with a user's JWT and seed")
    return jwt[0], decode_user_seed(seed[0])
