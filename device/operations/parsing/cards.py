"""Parsing a card. A wrong number would admit someone else's card, so nothing is guessed."""

import re

from device.domain.errors import EnrolmentError

_PAIR = re.compile(r"(\d{1,10}) *([:,]) *(\d{1,10})")
_DECIMAL = re.compile(r"\d{1,20}")
_FORMATTED_DECIMAL = re.compile(
    r"""(
        \d{1,3} ([,. ]) \d{3} (?:\2\d{3}){1,2}  # a single one may be a decimal mark, or follow FACILITY
      | \d{1,3} (?:[\xa0\u202f'\u2019]\d{3}){1,3}
      | [3-9]\d{3} | \d{5,10}  # as a duration, FACILITY:NUMBER is less than 3000 days
    ) (?:(?!\2)[.,]00?)?""",
    re.VERBOSE,
)
_PREFIXED_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,20}")
_BARE_HEXADECIMAL = re.compile(r"(?=.*[a-f])(?=.*\d)[0-9a-f]{4,20}")
_EXPONENT_OR_HEXADECIMAL = re.compile(r"\d+e\d+")

_REMEDY = "format the column as text, and type the card again"
_MANGLED_FORMS = {
    r"\d+([.,]\d+)?e[+-]?\d+": "was rounded to scientific notation by a spreadsheet",
    r".*\d:\d+:\d.*|\d+:\d+ *[ap]\.?m\.?": "was turned into a time by a spreadsheet",
    r"[1-9]\d{0,2}[., ]\d{3}": "is ambiguous: the separator may mark thousands, decimals or FACILITY",
    r"\d*[.,]\d+": "is not an integer: a spreadsheet may have turned FACILITY:NUMBER into a fraction",
}


def parse_card(text: str, *, is_from_spreadsheet: bool = False) -> int:
    """Parse FACILITY:NUMBER, a decimal or a hexadecimal number. Raise `EnrolmentError` with the cause."""
    lowered = text.lower()
    # In a spreadsheet, a comma is a decimal mark or a thousands separator.
    if (pair := _PAIR.fullmatch(text)) and not (is_from_spreadsheet and pair[2] == ","):
        facility_code, card_number = int(pair[1]), int(pair[3])
        if max(facility_code, card_number) > 0xFFFF:
            raise EnrolmentError(f"{text!r} is out of range: FACILITY and NUMBER are each at most 65535")
        return facility_code << 16 | card_number
    if _DECIMAL.fullmatch(text):
        return int(text)
    if formatted := _FORMATTED_DECIMAL.fullmatch(text):
        return int(re.sub(r"\D", "", formatted[1]))
    if _EXPONENT_OR_HEXADECIMAL.fullmatch(lowered):
        raise EnrolmentError(
            f"{text!r} is either scientific notation or hexadecimal, which needs 0x before it"
        )
    if _PREFIXED_HEXADECIMAL.fullmatch(lowered) or is_bare_hexadecimal(text):
        return int(text, 16)
    for pattern, cause in _MANGLED_FORMS.items():
        if re.fullmatch(pattern, lowered):
            raise EnrolmentError(f"{text!r} {cause}; {_REMEDY}")
    raise EnrolmentError(f"{text!r} is not a card such as 12:3456, 789888 or 0xC0D80, of up to 32 bits")


def is_bare_hexadecimal(text: str) -> bool:
    """Return whether `parse_card` reads `text` as hexadecimal although it has no 0x."""
    lowered = text.lower()
    return bool(_BARE_HEXADECIMAL.fullmatch(lowered)) and not _EXPONENT_OR_HEXADECIMAL.fullmatch(lowered)
