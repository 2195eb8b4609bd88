"""Adding the `[site]` table to the config, for `device site create` and `join`."""

import json
import os
import tomllib
from collections.abc import Sequence
from pathlib import Path

from device.files import open_atomic


def format_site_table(servers: Sequence[str]) -> str:
    return f"[site]\nservers = {json.dumps(list(servers))}\n"


def add_site_table(config_path: Path, servers: Sequence[str]) -> bool:
    """Return False if the config cannot be changed, or has a `[site]` table with other servers."""
    try:
        content, status = config_path.read_bytes(), config_path.stat()
        if (table := tomllib.loads(content.decode("utf-8-sig")).get("site")) is not None:
            return isinstance(table, dict) and table.get("servers") == list(servers)
        blank_line = b"\n" if content.endswith(b"\n") else b"\n\n"
        with open_atomic(config_path.resolve()) as file:
            os.fchown(file.fileno(), status.st_uid, status.st_gid)
            os.fchmod(file.fileno(), status.st_mode)
            file.write(content + blank_line + format_site_table(servers).encode())
    except (OSError, ValueError):
        return False
    return True
