"""Read the roster's format, or hold its write lock, without the code of any release."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

BUSY_TIMEOUT_SECONDS = 60


def open_connection(path: Path) -> closing[sqlite3.Connection]:
    uri = f"{path.absolute().as_uri()}?mode=rw"  # never creates the file
    return closing(sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, uri=True))


def read_format_version(path: Path) -> int:
    """Return 0 for a missing or corrupt roster, which no release can migrate."""
    if not path.exists():
        return 0
    try:
        with open_connection(path) as connection:
            return int(connection.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return 0


def hold_write_lock(path: Path) -> None:
    """Block writers, but not readers, until standard input closes, as it does if the installer dies."""
    with open_connection(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        print("locked", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    action, roster_path = sys.argv[1], Path(sys.argv[2])
    try:
        if action == "hold-write-lock":
            hold_write_lock(roster_path)
        else:
            print(read_format_version(roster_path))
    except sqlite3.Error as error:
        sys.exit(f"earis: {roster_path}: {error}")
