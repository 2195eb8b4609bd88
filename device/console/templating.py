"""The Jinja environment. It escapes every value, so that a name stays text."""

import re
from datetime import date

import jinja2
from markupsafe import Markup, escape

from device.domain.duration import format_duration
from device.domain.operator import MIN_PASSWORD_LENGTH, ROLES
from device.domain.schedule import format_schedule
from device.formatting import format_card

# The operations word their remedies for the command line.
REMEDIES = {
    "clear it there with --card none": "clear it on their page first",
    "give --date-order": "choose a date order",
    "--other-side or --replace": "the choice of their other side or of a replacement, when you start again",
    "again with --replace": "again, as a replacement",
    "use --replace": "start again, and choose a replacement",
    "add --force to accept that": "an install with Force ticked accepts that",
    "use `device site combine`, or `device site separate`": "combine or separate them on the page of either",
    "remove them too, or use `device site separate`": "erase them too, or separate them on their page",
}


def create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("device.console"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "card": format_card,
        "day": _format_day,
        "duration": format_duration,
        "message": _format_message,
        "options": lambda values: [(value, value) for value in values],
        "schedule": format_schedule,
    }
    environment.globals |= {"MIN_PASSWORD_LENGTH": MIN_PASSWORD_LENGTH, "ROLES": ROLES}
    return environment


def _format_day(day: date) -> str:
    return f"{day.day} {day:%b} {day.year}"


def _format_message(text: str) -> Markup:
    """Adapt a message that is shared with the command line, and mark up its `commands`."""
    for command_line_text, console_text in REMEDIES.items():
        text = text.replace(command_line_text, console_text)
    return Markup(re.sub(r"`((?:sudo|device|journalctl) [^`\n]+)`", r"<code>\1</code>", escape(text)))
