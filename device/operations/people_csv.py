"""The CSV file of people that `device list --csv` writes and `device import` reads."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any, NamedTuple

from device.domain.errors import EnrolmentError
from device.domain.person import Person
from device.domain.text import normalise_text
from device.formatting import escape_text_cell, format_card, format_names, unescape_text_cell
from device.operations.parsing.cards import is_bare_hexadecimal
from device.operations.parsing.dates import DateOrder
from device.operations.parsing.fields import FieldParser
from device.operations.parsing.table import Problem, read_table

VALUE_COLUMNS = ("group", "card", "valid_from", "valid_until", "suspended")
COLUMNS = ("name", *VALUE_COLUMNS, "id")

_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
_TOTAL_LABEL = re.compile(r"((grand |sub)?totals?|summe|gesamt)(:? [\d,.]+|:)?", re.IGNORECASE)
_LINE_BREAK_OR_TAB = re.compile(r"[\t\r\n]+ *")


class PersonRow(NamedTuple):
    number: int
    name: str
    person_id: str  # empty if the row has none
    values: dict[str, Any]  # of the cells that are not empty; None clears the field
    empty_columns: tuple[str, ...]


class PeopleFile(NamedTuple):
    rows: list[PersonRow]
    warnings: list[str]  # about what was not read
    problems: list[Problem]  # `plan_import` raises them together with its own


def encode_people(people: Iterable[Person], delimiter: str = ",") -> bytes:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    quoting_writer = csv.writer(buffer, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    for cells in map(_format_cells, people):
        # A spreadsheet may split at semicolons too, and would evaluate a formula that follows one.
        (quoting_writer if ";" in "".join(cells) else writer).writerow(cells)
    return buffer.getvalue().encode("utf-8-sig")  # without a byte order mark, Excel does not assume UTF-8


def decode_people(content: bytes, today: date, date_order: DateOrder | None = None) -> PeopleFile:
    """Parse every cell. Raise `EarisError` only if the file as a whole is unreadable."""
    table, parser = read_table(content, COLUMNS), FieldParser(today, date_order, is_from_spreadsheet=True)
    ignored_numbers = {number for number, cells in table.rows.items() if _is_annotation(cells)}
    cells_by_number = {number: cells for number, cells in table.rows.items() if number not in ignored_numbers}
    rows, problems = [], [*table.problems, *_find_ambiguous_cards(cells_by_number)]
    for number, cells in cells_by_number.items():
        values = {}
        for column in filter(cells.get, COLUMNS):
            try:
                values[column] = _parse_cell(parser, column, cells[column])
            except EnrolmentError as error:
                problems.append(Problem(number, column, str(error)))
        if not cells["name"]:
            problems.append(Problem(number, "name", "the cell is empty"))
        elif "name" in values:
            empty_columns = tuple(column for column in VALUE_COLUMNS if cells.get(column) == "")
            rows.append(PersonRow(number, values.pop("name"), values.pop("id", ""), values, empty_columns))
    ignored = {
        "columns": table.ignored_headings,
        "rows that hold a total or a note": list(map(str, sorted(ignored_numbers))),
    }
    warnings = [f"ignored the {kind}: {format_names(labels)}" for kind, labels in ignored.items() if labels]
    return PeopleFile(rows, warnings, problems)


def _format_cells(person: Person) -> list[str]:
    return [
        escape_text_cell(person.name),
        escape_text_cell(person.group or ""),
        "" if person.card is None else escape_text_cell(format_card(person.card)),
        str(person.valid_from or ""),
        str(person.valid_until or ""),
        "yes" if person.suspended else "",  # with "no", an old list would lift a later suspension
        escape_text_cell(person.id),
    ]


def _is_annotation(cells: dict[str, str]) -> bool:
    """A row of totals would become a person, whose card is the sum of the others."""
    label = "".join(cells.get(column, "") for column in ("name", "id"))
    return not any(cells.values()) or bool(_TOTAL_LABEL.fullmatch(label))


def _parse_cell(parser: FieldParser, column: str, cell: str) -> Any:
    if _FORMULA_ERROR.fullmatch(cell):
        raise EnrolmentError(f"{cell!r} is a spreadsheet's error value")
    text = unescape_text_cell(_LINE_BREAK_OR_TAB.sub(" ", cell))
    return parser.parse_field(column, text) if column in VALUE_COLUMNS else normalise_text(text)


def _find_ambiguous_cards(cells_by_number: dict[int, dict[str, str]]) -> Iterator[Problem]:
    """In a column of hexadecimal numbers without 0x, some have no letter and would be read as decimal."""
    cards = {number: unescape_text_cell(cells.get("card", "")) for number, cells in cells_by_number.items()}
    example = max(filter(is_bare_hexadecimal, cards.values()), key=len, default="")
    for number, text in cards.items():
        if text.isdecimal() and len(text) <= len(example):
            message = f"{text!r} may be hexadecimal, as {example!r} is; write 0x before each hexadecimal card"
            yield Problem(number, "card", message)
