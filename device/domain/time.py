"""Time values. Timers use the monotonic clock; schedules and the log use the wall clock."""

from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from msgspec import Meta

type Timestamp = Annotated[datetime, Meta(tz=True)]


class ClockReading(NamedTuple):
    monotonic_time: float
    unix_time: float
    synchronised_at: float | None  # changes at each time synchronisation; None before the first


def get_utc_time() -> datetime:
    return datetime.now(UTC)
