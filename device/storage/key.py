"""The roster's key: a systemd credential, or a private file."""

import hashlib
import os
from pathlib import Path

from device.domain.errors import RosterError
from device.files import is_missing
from device.storage.database import Database
from device.storage.state_files import create_private_file

KEY_FILE_NAME = "roster.key"
KEY_BYTES = 32
_REMEDY = "put it back, or use `device restore --replace BACKUP`"


def get_key_path(state_directory: Path) -> Path:
    credentials_directory = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials_directory and not is_missing(Path(credentials_directory, KEY_FILE_NAME)):
        return Path(credentials_directory, KEY_FILE_NAME)
    return state_directory / KEY_FILE_NAME


def read_bound_key(database: Database) -> bytes | None:
    """Return the key of the roster's records, or None if it has none yet. Raise if it is lost or wrong."""
    if not (rows := database.fetch_rows("SELECT fingerprint FROM key_check")):
        return None
    path = get_key_path(database.path.parent)
    key = _read_key(path)
    if (_compute_fingerprint(key),) not in rows:
        raise RosterError(f"{path} is not the key of {database.path}; {_REMEDY}, and restart the service")
    return key


def bind_key(database: Database) -> None:
    """Bind a roster that has no encrypted record yet to the existing key, or to a new one."""
    with database.begin_transaction() as connection:
        if is_missing(path := get_key_path(database.path.parent)):
            create_private_file(path, os.urandom(KEY_BYTES))
        connection.execute("INSERT INTO key_check VALUES (?)", [_compute_fingerprint(_read_key(path))])


def replace_lost_key(state_directory: Path) -> Path | None:
    """If the key is missing or too short, write a new one, and return its path. Raises `OSError`."""
    path = get_key_path(state_directory).resolve()
    if not is_missing(path) and path.stat().st_size >= KEY_BYTES:
        return None
    create_private_file(path, os.urandom(KEY_BYTES), overwrite=True)
    return path


def _read_key(path: Path) -> bytes:
    try:
        secret = path.read_bytes()
    except OSError as error:
        raise RosterError(f"cannot read the roster's key {path}: {error.strerror}; {_REMEDY}") from error
    if len(secret) < KEY_BYTES:
        raise RosterError(
            f"the roster's key {path} holds {len(secret)} bytes, and needs {KEY_BYTES}; {_REMEDY}"
        )
    return hashlib.sha256(secret).digest()


def _compute_fingerprint(key: bytes) -> bytes:
    return hashlib.sha256(b"fingerprint" + key).digest()
