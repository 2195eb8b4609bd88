"""Parsing a date: absolute, in the forms of the common locales, or relative to today."""

import calendar
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal

from device.domain.errors import EnrolmentError

type DateOrder = Literal["dmy", "mdy", "ymd"]

MAX_RANGE_DAYS = 366

_MAX_SHORT_YEAR = 68  # as in POSIX; a later one may be of either century
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NAMED_DAYS = {"yesterday": "-1d", "today": "+0d", "tomorrow": "+1d"}
_RELATIVE = re.compile(r"([+-]\d{1,6}) ?(d|days?|w|weeks?|m|months?|y|years?)")
_TIME_SUFFIX = re.compile(r"(?:t|,? )(\d\d?:\d\d)(?::\d\d(?:\.\d+)?)? ?([ap]m)?(?:z|[+-]00:?00)?$")
_DAY_BOUNDARIES = {("0:00", None), ("00:00", None), ("12:00", "am"), ("23:59", None), ("11:59", "pm")}
_NUMERIC = re.compile(r"(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{1,4})\.?")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,})", r"(?P<y>\d\d|\d{4})"
_WORDED_FORMS = [
    _WEEKDAY + "[ ,./-]+".join(parts) for parts in [(_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR)]
]


@lru_cache(1024)  # a file repeats a few dates
def parse_date(text: str, today: date, order: DateOrder | None = None) -> date:
    """Raise `EnrolmentError` unless `text` has exactly one reading. `order` is that of a numeric date."""
    lowered = " ".join(text.lower().split())
    if relative := _RELATIVE.fullmatch(_NAMED_DAYS.get(lowered, lowered)):
        try:
            return _add_period(today, int(relative[1]), relative[2][0])
        except (OverflowError, ValueError):
            raise EnrolmentError(f"{text!r} is outside the years 1 to 9999") from None
    if time := _TIME_SUFFIX.search(lowered):
        if time.groups() not in _DAY_BOUNDARIES:
            raise EnrolmentError(f"{text!r} has a time of day, but validity is in whole days")
        lowered = lowered[: time.start()]
    with suppress(ValueError):
        return date.fromisoformat(lowered.upper())
    readings = sorted({day for parts in _list_readings(lowered, order) if (day := _build_date(parts))})
    if len(readings) > 1:
        raise EnrolmentError(
            f"{text!r} is ambiguous: {' or '.join(map(str, readings))}; "
            "write it as YYYY-MM-DD, or give --date-order"
        )
    if readings:
        return readings[0]
    if re.fullmatch(r"\d{5}([.,]0+)?", lowered):  # the epoch differs between spreadsheets
        raise EnrolmentError(f"{text!r} may be a spreadsheet's day number; format the column as dates")
    expected = f"in the order {order}, or one such as" if order else "such as"
    raise EnrolmentError(f"{text!r} is not a date {expected} 2027-06-30, 30.06.2027 or +7d")


def _add_period(start: date, count: int, unit: str) -> date:
    """A day that the resulting month lacks becomes its last."""
    if unit in "dw":
        return start + timedelta(days=count * (7 if unit == "w" else 1))
    year, month_index = divmod(start.year * 12 + start.month - 1 + count * (12 if unit == "y" else 1), 12)
    return date(year, month_index + 1, min(start.day, calendar.monthrange(year, month_index + 1)[1]))


def _list_readings(text: str, order: DateOrder | None) -> list[dict[str, str]]:
    """Return the digits of `d`, `m` and `y` under each order that `text` may have."""
    if numeric := _NUMERIC.fullmatch(text):
        first, separator, second, third = numeric.groups()
        default_orders = ["dmy"] if separator == "." else ["dmy", "mdy", "ymd"]
        orders = ["ymd"] if len(first) == 4 else [order] if order else default_orders
        return [dict(zip(each, (first, second, third), strict=True)) for each in orders]
    return [
        worded.groupdict() | {"m": str(month)}
        for form in _WORDED_FORMS
        if (worded := re.fullmatch(form, text))
        for month, name in enumerate(_MONTH_NAMES, start=1)
        if name.startswith(worded["m"])
    ]


def _build_date(parts: dict[str, str]) -> date | None:
    year = int(parts["y"])
    if len(parts["y"]) == 2 and year <= _MAX_SHORT_YEAR:
        year += 2000
    elif len(parts["y"]) != 4:
        return None
    try:
        return date(year, int(parts["m"]), int(parts["d"]))
    except ValueError:
        return None


def parse_date_range(text: str, today: date, order: DateOrder | None) -> list[date]:
    """Parse a date, or FIRST..LAST."""
    days = [parse_date(bound, today, order) for bound in text.split("..", 1)]
    if not 0 < (day_count := (days[-1] - days[0]).days + 1) <= MAX_RANGE_DAYS:
        raise EnrolmentError(f"{text!r} is not a range of 1 to {MAX_RANGE_DAYS} days")
    return [days[0] + timedelta(offset) for offset in range(day_count)]
