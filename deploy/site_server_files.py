"""Write the config and certificate of a site's nats-server, and the server file that gives access to it.

It runs on the system's Python, which may be 3.11 with no library but cryptography.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from device.files import open_atomic
from device.site.server.authority import TLS_NAME, Authority

CONFIG_NAME = "nats-server.conf"
STORE_NAME = "store"


def write_server_config(directory: Path, state_directory: Path, seed: bytes) -> None:
    """Write nothing that reveals `seed`. The listener's address is left to the command line."""
    authority = Authority(seed)
    certificate_path, key_path = directory / "certificate.pem", directory / "key.pem"
    settings = {
        "tls": {"cert_file": str(certificate_path), "key_file": str(key_path), "timeout": 5},
        "jetstream": {"store_dir": str(state_directory / STORE_NAME)},
        "operator": authority.sign_operator_jwt(),
        "system_account": authority.system_account.public_key,
        "resolver": {
            "type": "full",
            "dir": str(state_directory / "resolver"),  # holds the revocations, so it is outside the store
            "interval": "2s",  # between comparisons among a cluster's nodes
            "timeout": "500ms",  # to refuse an unknown account, well within a door's connection timeout
        },
        "resolver_preload": {
            authority.system_account.public_key: authority.sign_system_account_jwt(),
            authority.site_account.public_key: authority.sign_site_account_jwt(),
        },
    }
    lines = [f"{key}: {json.dumps(value, indent=2, ensure_ascii=False)}\n" for key, value in settings.items()]
    write_private_file(key_path, authority.export_server_key())
    write_private_file(certificate_path, authority.sign_server_certificate())
    write_private_file(directory / CONFIG_NAME, "".join(lines))


def write_server_file(path: Path, servers: Sequence[str], seed: bytes) -> None:
    write_private_file(
        path,
        "# For `device site create --server-file`. Keep it secret: the seed issues and revokes logins.\n"
        f"servers = {json.dumps(list(servers))}\n"
        f'seed = "{seed.hex()}"\n'
        f'tls_name = "{TLS_NAME}"\n'
        f'ca_certificate = """\n{Authority(seed).sign_ca_certificate()}"""\n',
    )


def write_private_file(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode())
