"""Durations as operators type and read them: "90s", "1h30m", "7d"."""

import re

_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_TERM = r"([0-9]{1,9}) ?(d|days?|h|hours?|m|min|minutes?|s|seconds?) ?"


def parse_duration(text: str) -> int:
    """Return seconds, or raise `ValueError`. A number without a unit is ambiguous."""
    normalised = text.strip().lower().removeprefix("+")
    if not re.fullmatch(f"(?:{_TERM})+", normalised):
        raise ValueError(f"{text!r} is not a duration such as 45s, 30m, 2h30m or 7d")
    return sum(int(count) * _UNIT_SECONDS[unit[0]] for count, unit in re.findall(_TERM, normalised))


def format_duration(seconds: float) -> str:
    remainder, terms = round(seconds), []
    for unit, unit_seconds in _UNIT_SECONDS.items():
        count, remainder = divmod(remainder, unit_seconds)
        terms += [f"{count}{unit}"] if count else []
    return " ".join(terms) or "0s"
