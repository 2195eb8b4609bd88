"""Formatting for terminals, pages and spreadsheets, such that a user's name or path stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo

# C0 and C1 controls, line separators, bidirectional overrides and the surrogates of non-UTF-8 file names.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Booleans in the main European languages.
_BOOLEAN_WORDS = "true|false|wahr|falsch|vrai|faux|verdadero|verdadeiro|vero|falso|waar|onwaar"
# The words that a spreadsheet accepts in a number, a time, an amount or a date.
_NUMERIC_WORDS = (
    "[aeprt年月日]|[ap]m|eur|usd|gbp|chf|kr|jan(uary?)?|feb(ruary?)?|mar(ch)?|märz?|apr(il)?|ma[iy]|ju[nl][eiy]?"
    "|aug(ust)?|sept?(ember)?|o[ck]t(ober)?|nov(ember)?|de[cz](ember)?"
    "|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
)


def escape_controls(text: str, *, keep_newlines: bool = False) -> str:
    if keep_newlines:
        return "\n".join(map(escape_controls, text.split("\n")))
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_formula(cell: str, prefix: str = "'") -> str:
    """Prepend `prefix` to a CSV cell that a spreadsheet would evaluate as a formula."""
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return prefix + cell if is_formula else cell


def escape_text_cell(text: str) -> str:
    """Prepend an apostrophe to text that a spreadsheet would evaluate or convert, such as `007` or `1/2`."""
    return f"'{text}" if _is_convertible(text) else text


def unescape_text_cell(cell: str) -> str:
    """Invert `escape_text_cell`. The apostrophe of a name typed as `'t Hooft` stays."""
    return cell[1:] if cell.startswith("'") and _is_convertible(cell[1:]) else cell


def _is_convertible(text: str) -> bool:
    if text.startswith(("'", "#", "Err:")) or escape_formula(text) != text:
        return True
    lowered = text.lower()
    if re.search(r"\d", lowered):
        return all(re.fullmatch(_NUMERIC_WORDS, word[0]) for word in re.finditer(r"[^\W\d]+", lowered))
    return bool(re.fullmatch(_BOOLEAN_WORDS, lowered))


def format_card(card: int) -> str:
    return f"{card >> 16}:{card & 0xFFFF}"


def format_time(time: datetime, time_zone: tzinfo | None) -> str:
    return time.astimezone(time_zone).isoformat(" ", "seconds")


def format_field_value(field_name: str, value: object, time_zone: tzinfo | None = None) -> str:
    """Format the value of a field of `Person`."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int() if field_name == "card":
            return format_card(value)
        case datetime():
            return format_time(value, time_zone)
        case tuple():
            return ", ".join(value) or "none"
    return "none" if value is None else str(value)


def format_person_count(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def format_names(names: Sequence[str], limit: int = 10) -> str:
    """Join the first `limit` names, and count the rest."""
    remainder = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + remainder


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return one line per row, with left-aligned columns and control characters escaped."""
    return format_columns(zip(*rows, strict=True))


def format_columns(columns: Iterable[Sequence[str]]) -> list[str]:
    """As `format_table`, for a table that is given by column."""
    escaped = list(map(_escape_column, columns))
    return [
        "  ".join(row).rstrip() for row in zip(*map(_pad_column, escaped[:-1]), *escaped[-1:], strict=True)
    ]


def _escape_column(cells: Sequence[str]) -> Sequence[str]:
    return cells if "".join(cells).isprintable() else list(map(escape_controls, cells))


def _pad_column(cells: Sequence[str]) -> list[str]:
    widths = [len(cell) if cell.isascii() else _measure_width(cell) for cell in cells]
    max_width = max(widths)
    return [cell + " " * (max_width - width) for cell, width in zip(cells, widths, strict=True)]


def _measure_width(text: str) -> int:
    """Count terminal columns: an East Asian wide character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)
