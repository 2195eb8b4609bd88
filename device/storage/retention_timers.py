"""When each person with a retention period became idle, and when their expiry was announced.

Both are in the service's running time, which no wrong date can advance. Saving a person deletes their timer.
"""

from typing import NamedTuple

from device.storage.database import Database


class RetentionTimer(NamedTuple):
    idle_since: float
    announced_at: float | None = None


def read_timer(database: Database, person_id: str) -> RetentionTimer | None:
    rows = database.fetch_rows("SELECT idle_since, announced_at FROM retention WHERE person = ?", person_id)
    return RetentionTimer(*rows[0]) if rows else None


def read_announcement_times(database: Database) -> dict[str, float]:
    return dict(database.fetch_rows("SELECT person, announced_at FROM retention WHERE announced_at NOT NULL"))


def write_timer(database: Database, person_id: str, timer: RetentionTimer) -> None:
    database.execute_statement("REPLACE INTO retention VALUES (?, ?, ?)", person_id, *timer)
