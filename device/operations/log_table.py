"""The audit log as a table, for a terminal or a spreadsheet."""

import csv
import io
from datetime import tzinfo

from device.domain.log_entry import LogEntry
from device.formatting import escape_controls, escape_formula, format_time

_CSV_COLUMNS = ("time", "event", "person", "detail", "actor", "count", "last_time", "door")


def format_cells(entry: LogEntry, time_zone: tzinfo | None) -> tuple[str, ...]:
    time, last_time = (format_time(each, time_zone) if each else "" for each in (entry.time, entry.last_time))
    person, actor, door = entry.person or "", entry.actor or "", entry.door or ""
    return time, entry.event, person, entry.detail, actor, str(entry.count), last_time, door


def encode_entries(entries: list[LogEntry], time_zone: tzinfo | None) -> bytes:
    rows = (
        [escape_controls(escape_formula(cell)) for cell in format_cells(each, time_zone)] for each in entries
    )
    buffer = io.StringIO()
    column_count = len(_CSV_COLUMNS) - (not any(entry.door for entry in entries))  # only a site has doors
    csv.writer(buffer).writerows(row[:column_count] for row in [_CSV_COLUMNS, *rows])
    return buffer.getvalue().encode("utf-8-sig")  # without a byte order mark, Excel does not assume UTF-8
