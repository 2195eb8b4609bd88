"""The indexes that make the console's pages fast. Each adds to every write, so other doors have none."""

from contextlib import suppress

from device.domain.errors import RosterError
from device.storage.database import Database
from device.storage.person_query import SEARCH_INDEX, SEARCH_INDEX_NAME

_INDEXES = {SEARCH_INDEX_NAME: SEARCH_INDEX, "log_by_time": "log (time)", "log_by_event": "log (event, time)"}


def create_page_indexes(database: Database) -> None:
    """Replace an index whose definition differs, which SQLite would no longer use."""
    with suppress(RosterError):  # without them, a page is only slower
        for name, definition in _INDEXES.items():
            statement = f"CREATE INDEX {name} ON {definition}"
            if not database.fetch_rows("SELECT 1 FROM sqlite_schema WHERE sql = ?", statement):
                with database.begin_transaction() as connection:
                    connection.execute(f"DROP INDEX IF EXISTS {name}")
                    connection.execute(statement)
