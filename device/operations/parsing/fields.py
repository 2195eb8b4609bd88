"""Parsing the text of any field, for a command's option and for a file's cell alike."""

from datetime import date
from typing import Any, NamedTuple

from device.domain.errors import EnrolmentError
from device.domain.person import validate_field
from device.domain.text import normalise_text
from device.operations.parsing.cards import parse_card
from device.operations.parsing.dates import DateOrder, parse_date

# A spreadsheet saves a Boolean in its own language.
_FLAGS = dict.fromkeys(["yes", "y", "true", "1", "x", "ja", "wahr", "oui", "vrai", "suspended"], True)
_FLAGS |= dict.fromkeys(["no", "n", "false", "0", "nein", "falsch", "non", "faux"], False)


class FieldParser(NamedTuple):
    today: date  # in the door's time zone
    date_order: DateOrder | None = None
    is_from_spreadsheet: bool = False

    def parse_field(self, field_name: str, text: str) -> Any:
        """Return the value for this field of `Person`: None for `none`. Raise `EnrolmentError` if invalid."""
        value = self._convert_text(field_name, normalise_text(text))
        validate_field(field_name, value)
        return value

    def _convert_text(self, field_name: str, text: str) -> object:
        if field_name == "suspended":  # before `none`, which is how some programs write a missing value
            return _parse_flag(text)
        if text.lower() == "none":
            return None
        match field_name:
            case "valid_from" | "valid_until" | "expires_by":
                return parse_date(text, self.today, self.date_order)
            case "card":
                return parse_card(text, is_from_spreadsheet=self.is_from_spreadsheet)
            case "retention_days":
                return _parse_day_count(text)
        return text


def _parse_flag(text: str) -> bool:
    if (flag := _FLAGS.get(text.lower())) is None:
        raise EnrolmentError(f"{text!r} is neither yes nor no")
    return flag


def _parse_day_count(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise EnrolmentError(f"{text!r} is not a number of days") from None
