"""The Hours page."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta

from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange
from device.console.requests import RefusalError
from device.domain.schedule import Schedule
from device.domain.text import fold_name

_MINUTES_PER_DAY = 24 * 60
_MONDAY = date(2024, 1, 1)
_HOLIDAY = _MONDAY + timedelta(14)


def show_hours(exchange: Exchange) -> Response:
    view = exchange.send_request(requests.GetHours())
    weeks = {group: compute_week(view.hours.schedules[group]) for group in sorted(view.hours.schedules)}
    return exchange.render_template("hours", view=view, weeks=weeks)


def compute_week(schedules: Sequence[Schedule]) -> dict[str, list[tuple[int, int]]]:
    """Return each day's open intervals in minutes, by asking the periods as the door does."""
    days = {f"{day:%a}": day for day in (_MONDAY + timedelta(offset) for offset in range(7))}
    return {
        label: list(_iter_intervals(schedules, day)) for label, day in {**days, "Holiday": _HOLIDAY}.items()
    }


def _iter_intervals(schedules: Sequence[Schedule], day: date) -> Iterator[tuple[int, int]]:
    periods = [period for schedule in schedules for period in schedule]
    bounds = {
        minute % _MINUTES_PER_DAY for each in periods for minute in (each.start_minute, each.end_minute)
    }
    holidays, opened_at = {_HOLIDAY - timedelta(1), _HOLIDAY}, None
    for start in sorted({0, *bounds}):
        now = datetime.combine(day, time.min) + timedelta(minutes=start)
        if all(any(period.contains_time(now, holidays) for period in each) for each in schedules):
            opened_at = start if opened_at is None else opened_at
        elif opened_at is not None:
            yield opened_at, start
            opened_at = None
    if opened_at is not None:
        yield opened_at, _MINUTES_PER_DAY


def add_group(exchange: Exchange) -> Response:
    groups = exchange.send_request(requests.GetHours()).hours.schedules
    if fold_name(group := exchange.get_field("group")) in map(fold_name, groups):
        raise RefusalError("invalid", f"the group {group} has hours already; change them below")
    return set_schedule(exchange)


def set_schedule(exchange: Exchange) -> Response:
    periods = [each for each in exchange.get_field("periods").replace(";", "\n").splitlines() if each.strip()]
    if not periods:
        raise RefusalError("invalid", "give at least one period, such as mon-fri 09:00-17:00")
    exchange.send_request(requests.SetSchedule(group := exchange.get_field("group"), periods))
    return exchange.redirect_to("/hours", f"Saved the hours of {group}.")


def delete_schedule(exchange: Exchange) -> Response:
    exchange.send_request(requests.SetSchedule(group := exchange.get_field("group"), None))
    return exchange.redirect_to("/hours", f"Deleted the hours of {group}, so its members are denied.")


def limit_doors(exchange: Exchange) -> Response:
    if not (door_names := [each for each in exchange.form.getlist("doors") if isinstance(each, str)]):
        raise RefusalError("invalid", "tick at least one door")
    return _set_doors(exchange, door_names)


def allow_all_doors(exchange: Exchange) -> Response:
    return _set_doors(exchange, None)


def _set_doors(exchange: Exchange, door_names: list[str] | None) -> Response:
    """The field `shown_doors` is absent if the page showed no limit. A door's name has no comma."""
    shown_names = tuple(filter(None, exchange.get_field("shown_doors").split(",")))
    group, was_limited = exchange.get_field("group"), "shown_doors" in exchange.form
    exchange.send_request(requests.SetDoors(group, door_names, shown_names if was_limited else None))
    return exchange.redirect_to("/hours", f"Saved the doors of {group}.")


def add_holidays(exchange: Exchange) -> Response:
    exchange.send_request(
        requests.SetHolidays(exchange.get_field("first_day"), exchange.get_field("last_day"), is_holiday=True)
    )
    return exchange.redirect_to("/hours", "The holiday is added.")


def remove_holiday(exchange: Exchange) -> Response:
    exchange.send_request(requests.SetHolidays(exchange.get_field("day"), "", is_holiday=False))
    return exchange.redirect_to("/hours", "The holiday is removed.")


ENDPOINTS = [
    Endpoint("/hours", show_hours, "viewer"),
    Endpoint("/hours/add-group", add_group, "manager", show_hours),
    Endpoint("/hours/schedule", set_schedule, "manager", show_hours),
    Endpoint("/hours/delete-schedule", delete_schedule, "manager", show_hours, is_destructive=True),
    Endpoint("/hours/limit-doors", limit_doors, "manager", show_hours),
    Endpoint("/hours/allow-all-doors", allow_all_doors, "manager", show_hours, is_destructive=True),
    Endpoint("/hours/add-holidays", add_holidays, "manager", show_hours),
    Endpoint("/hours/remove-holiday", remove_holiday, "manager", show_hours, is_destructive=True),
]
