"""The roster's SQLite file: its connection and transactions."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from device.domain.errors import MissingRosterError, RosterCorruptionError, RosterError
from device.files import is_missing
from device.storage import state_files
from device.storage.schema import FORMAT_VERSION, SCHEMA

BATCH_SECONDS = 1.0
BATCH_PAUSE_SECONDS = 0.11  # SQLite's busy handler polls every 0.1 s

# A rollback journal is deleted at each commit. A write-ahead log would retain erased rows, and cannot be
# opened on a read-only disk. A write blocks readers only while it commits, unless it spills the cache.
_PRAGMAS = """
PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;
PRAGMA temp_store = MEMORY; PRAGMA cache_spill = 32767;
"""


class Database:
    """A thread-safe connection that reconnects if the file is replaced.

    A file of an earlier format is migrated in memory for reading, and on disk by the first write.
    """

    def __init__(self, path: Path, *, create: bool, timeout_seconds: float) -> None:
        self.path = path
        self.connection_count = 0  # a cache is invalid once this changes
        self._timeout_seconds = timeout_seconds
        self._is_live = path.name == state_files.ROSTER_FILE_NAME  # a staging file has no marker or reserve
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._migrated_data_version: int | None = None  # set while the migration is only in memory
        with self._translate_errors():
            if create and self._read_inode() is None:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with closing(_create_empty_database()) as empty:
                    state_files.create_private_file(path, empty.serialize())
                if self._is_live:
                    state_files.create_marker(path.parent)
            self._get_connection()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def begin_transaction(
        self, *, write: bool = True, is_revocation: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """Commit on success and roll back on an exception. A nested transaction is a savepoint.

        Only a revocation may use the reserved disk space.
        """
        with self._lock, self._translate_errors():
            if self._connection and self._connection.in_transaction:
                with _begin_savepoint(self._connection) if write else nullcontext():
                    yield self._connection
                return
            connection = self._begin_write() if write else self._get_connection().execute("BEGIN").connection
            has_state_files = write and self._is_live and self._inode is not None
            try:
                with connection:
                    if has_state_files and is_revocation:
                        state_files.release_reserve(self.path.parent)
                    yield connection
            finally:
                if has_state_files:
                    self._update_state_files(connection)

    def apply_in_batches[Item](
        self, function: Callable[[Item], object], items: Iterable[Item], *, is_revocation: bool = False
    ) -> None:
        """Call `function` on each item, in transactions so short that other processes can read and write."""
        remaining = iter(items)
        for batch_index, first_item in enumerate(remaining):
            if batch_index and not (self._connection and self._connection.in_transaction):
                time.sleep(BATCH_PAUSE_SECONDS)
            with self.begin_transaction(is_revocation=is_revocation):
                deadline = time.monotonic() + BATCH_SECONDS
                for item in chain([first_item], remaining):
                    function(item)
                    if time.monotonic() >= deadline:
                        break

    def fetch_rows(self, query: str, *parameters: object) -> list[Any]:
        with self.begin_transaction(write=False) as connection:
            return connection.execute(query, parameters).fetchall()

    def execute_statement(self, statement: str, *parameters: object) -> None:
        with self.begin_transaction() as connection:
            connection.execute(statement, parameters)

    def read_data_version(self) -> tuple[int, int]:
        """The result changes when another connection commits, and when the file is replaced."""
        [(version,)] = self.fetch_rows("PRAGMA data_version")
        return self.connection_count, version

    def has_index(self, name: str) -> bool:
        return bool(self.fetch_rows("SELECT 1 FROM sqlite_schema WHERE name = ?", name))

    def check_integrity(self) -> None:
        """Read every page and index, and raise `RosterCorruptionError` if one is corrupt."""
        [(result,)] = self.fetch_rows("PRAGMA integrity_check(1)")
        if result != "ok":
            raise RosterCorruptionError(self.path, result.splitlines()[-1])

    def _begin_write(self) -> sqlite3.Connection:
        while True:
            connection = self._get_connection()
            if self._migrated_data_version is not None:
                self._migrate_file()
                continue
            connection.execute("BEGIN IMMEDIATE")
            try:
                if self._read_inode() == self._inode:  # a restore may have replaced the file during the wait
                    return connection
            except BaseException:
                connection.rollback()
                raise
            connection.rollback()

    def _update_state_files(self, connection: sqlite3.Connection) -> None:
        state_files.create_marker(self.path.parent)
        with suppress(OSError, sqlite3.Error), connection:  # retried after the next write
            if (
                state_files.compute_reserve_shortfall(self.path.parent)
                and self.path.stat().st_ino == self._inode
            ):
                connection.execute("BEGIN IMMEDIATE")  # another process may be using the released space
                state_files.fill_reserve(self.path.parent)

    def _read_inode(self) -> int | None:
        """Return None for a new door, whose roster has never existed."""
        directory = self.path.parent
        marker_path = directory / state_files.MARKER_FILE_NAME
        # The marker is created after the roster, so it is read first.
        must_exist = self._inode is not None or (self._is_live and not is_missing(marker_path))
        try:
            return self.path.stat().st_ino
        except FileNotFoundError:
            if not must_exist:
                return None
        state_files.create_marker(directory)  # it may have been deleted too
        raise MissingRosterError(
            f"{self.path} is missing: recover it with `device restore BACKUP`, "
            f"or stop the service and delete {marker_path} to start with nobody"
        )

    def _get_connection(self) -> sqlite3.Connection:
        inode = self._read_inode()
        if self._connection is None or inode != self._inode or self._is_migration_stale(self._connection):
            self.close()
            self._migrated_data_version = None
            self._connection = _create_empty_database() if inode is None else self._open_file()
            self._inode = inode
            self.connection_count += 1
        return self._connection

    def _is_migration_stale(self, connection: sqlite3.Connection) -> bool:
        version = self._migrated_data_version
        return version is not None and version != connection.execute("PRAGMA data_version").fetchone()[0]

    def _open_file(self) -> sqlite3.Connection:
        connection = self._open_connection()
        try:
            with connection:
                connection.execute("BEGIN")
                if (version := self._read_format_version(connection)) < FORMAT_VERSION:
                    from device.storage.migration import migrate_roster

                    migrate_roster(connection, "temp", version)
                    connection.execute("PRAGMA query_only = ON")
                    [self._migrated_data_version] = connection.execute("PRAGMA data_version").fetchone()
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate_file(self) -> None:
        from device.storage.migration import migrate_roster

        with closing(self._open_connection()) as connection, connection:
            connection.execute("PRAGMA foreign_keys = OFF")  # dropping `people` would delete all references
            connection.execute("BEGIN IMMEDIATE")
            if (version := self._read_format_version(connection)) < FORMAT_VERSION:
                migrate_roster(connection, "main", version)
        self.close()

    def _open_connection(self) -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(
            uri, timeout=self._timeout_seconds, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.text_factory = lambda text: text.decode(errors="replace")  # a flipped bit must not raise
        try:
            connection.executescript(_PRAGMAS)
        except BaseException:
            connection.close()
            raise
        return connection

    def _read_format_version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise RosterError(f"{self.path} has format {version}, from a later release; upgrade Earis")
        if version < 1:  # a truncated file must not read as a new door, where anyone enrols
            raise RosterCorruptionError(self.path, "empty, or not a roster")
        return version

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise RosterError(f"{error.filename}: {error.strerror}; try sudo") from error
        except OSError as error:
            raise RosterError(f"{error.filename or self.path}: {error.strerror}") from error
        except sqlite3.OperationalError as error:
            raise RosterError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise RosterCorruptionError(self.path, error) from error


@contextmanager
def _begin_savepoint(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("SAVEPOINT nested")
    try:
        yield
    except BaseException:
        if connection.in_transaction:  # on a full disk, SQLite has rolled back the whole transaction
            connection.execute("ROLLBACK TO nested")
        raise
    finally:
        if connection.in_transaction:
            connection.execute("RELEASE nested")


def _create_empty_database() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    connection.executescript(SCHEMA)
    return connection
