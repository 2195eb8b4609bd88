"""Weekly periods, and their syntax: "mon-fri 08:00-18:00", "sat,holiday 10pm-6am", "always"."""

import re
from collections.abc import Container, Iterable
from datetime import date, datetime, timedelta
from itertools import groupby

from msgspec import Struct

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HOLIDAY = "holiday"
_DAYS = (*_WEEKDAYS, _HOLIDAY)
_MINUTES_PER_DAY, _NOON = 24 * 60, 12 * 60
_TIME_24 = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]|24:00"
_TIME_12 = r"(?:0?[1-9]|1[0-2])(?::[0-5][0-9])? ?[ap]m"
_TIME = rf"({_TIME_12}|{_TIME_24})"
_PERIOD_PATTERN = re.compile(rf"([a-z, -]+?) {_TIME} ?- ?{_TIME}( next day)?")


class Period(Struct, frozen=True, array_like=True):
    """An interval of local time. One that spans midnight belongs to the day on which it starts."""

    days: tuple[str, ...]
    start_minute: int
    end_minute: int  # from the same midnight as the start

    def __str__(self) -> str:
        if self == ALWAYS:
            return "always"
        is_overnight = self.end_minute > _MINUTES_PER_DAY
        end_minute = self.end_minute - is_overnight * _MINUTES_PER_DAY
        times = f"{_format_time(self.start_minute)}-{_format_time(end_minute)}"
        return f"{_format_days(self.days)} {times}{' next day' * is_overnight}"

    def contains_time(self, local_time: datetime, holidays: Container[date]) -> bool:
        for days_ago in (0, 1):
            day = local_time.date() - timedelta(days_ago)
            minute = 60 * local_time.hour + local_time.minute + days_ago * _MINUTES_PER_DAY
            day_name = _HOLIDAY if day in holidays else _WEEKDAYS[day.weekday()]
            if day_name in self.days and self.start_minute <= minute < self.end_minute:
                return True
        return False


type Schedule = tuple[Period, ...]

ALWAYS = Period(_DAYS, 0, _MINUTES_PER_DAY)


def parse_schedule(group: str, texts: Iterable[str]) -> Schedule:
    """Raise a `ValueError` that names `group` if a period is invalid or ambiguous."""
    try:
        return tuple(map(_parse_period, texts))
    except ValueError as error:
        raise ValueError(f"the schedule of the group {group!r}: {error}") from None


def format_schedule(schedule: Schedule) -> str:
    return "; ".join(map(str, schedule)) or "never"


def _parse_period(text: str) -> Period:
    normalised = " ".join(text.lower().replace("\N{EN DASH}", "-").split())
    if normalised == "always":
        return ALWAYS
    if not (match := _PERIOD_PATTERN.fullmatch(normalised)):
        raise ValueError(f'{text!r} is not a period such as "mon-fri 08:00-18:00" or "always"')
    day_ranges, start_text, end_text, next_day = match.groups()
    named_days = {day for day_range in day_ranges.split(",") for day in _parse_day_range(day_range)}
    days = tuple(day for day in _DAYS if day in named_days)
    start, end = _parse_time(start_text), _parse_time(end_text)
    if start in (end, _MINUTES_PER_DAY):
        raise ValueError(f"{text!r} has no length; a whole day is 00:00-24:00")
    if next_day and end > start:
        raise ValueError(f"{text!r} is longer than 24 hours; write a period for each day")
    period = Period(days, start, end + _MINUTES_PER_DAY * (end < start))
    if not next_day and (other := _find_afternoon_reading(period, start_text, end_text)):
        raise ValueError(f'{text!r} is ambiguous: write "{other}" or "{period}"')
    return period


def _find_afternoon_reading(period: Period, start_text: str, end_text: str) -> Period | None:
    """Return what the times would mean on a 12-hour clock, if that is plausible and differs."""
    days, start, end = period.days, period.start_minute, period.end_minute
    # "17:00-08:00" is clearly on a 24-hour clock, but "09:00-05:00" and "13:00-5:00" are not.
    is_24_hour = re.fullmatch(r"(1[3-9]|2\d):\d\d-\d\d:\d\d", f"{start_text}-{end_text}")
    is_end_uncertain = re.fullmatch(r"(0?[1-9]|1[0-2]):\d\d", end_text) and not is_24_hour
    if is_end_uncertain and end > _MINUTES_PER_DAY and end - _NOON > start:
        return Period(days, start, end - _NOON)
    if end_text.endswith("m") and re.fullmatch(r"([1-9]|1[01]):\d\d", start_text) and start + _NOON < end:
        return Period(days, start + _NOON, end)
    # "7:00-9:00" is taken for the morning, but "6:00-9:00" may be the evening.
    if re.fullmatch(r"[1-6]:\d\d-([1-9]|1[01]):\d\d", f"{start_text}-{end_text}"):
        return Period(days, start + _NOON, end + _NOON)
    return None


def _parse_time(text: str) -> int:
    hours, _, minutes = text.rstrip(" apm").partition(":")
    minute = 60 * int(hours) + int(minutes or 0)
    return minute % _NOON + _NOON * text.endswith("pm") if text.endswith("m") else minute


def _parse_day_range(text: str) -> tuple[str, ...]:
    bounds = [bound.strip() for bound in text.split("-")]
    if bounds == [_HOLIDAY]:
        return (_HOLIDAY,)
    if len(bounds) > 2 or not set(bounds) <= set(_WEEKDAYS):
        raise ValueError(f"{text.strip()!r} is not a day or a range of days: {', '.join(_DAYS)}")
    first_index, last_index = _WEEKDAYS.index(bounds[0]), _WEEKDAYS.index(bounds[-1])
    return (_WEEKDAYS * 2)[first_index : first_index + (last_index - first_index) % 7 + 1]


def _format_time(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def _format_days(days: Container[str]) -> str:
    runs = [list(run) for is_included, run in groupby(_WEEKDAYS, days.__contains__) if is_included]
    ranges = [run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    return ",".join(ranges + [_HOLIDAY] * (_HOLIDAY in days))
