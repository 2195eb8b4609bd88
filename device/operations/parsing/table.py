"""Finding the header and the rows in a CSV file, as spreadsheets save one."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from device.domain.errors import EarisError

MAX_FILE_BYTES = 16 * 2**20
MAX_ROW_COUNT = 50_000
_MAX_ROW_NUMBER = 2**20  # a spreadsheet may save all of its empty rows
_MAX_COLUMN_COUNT = 2**14
_MAX_HEADER_ROW_NUMBER = 100
_MAX_REPORTED_PROBLEM_COUNT = 50
_MAX_PROBLEM_LENGTH = 400
_MIN_MISSPELLING_SIMILARITY = 0.85
_DELIMITERS = ",;\t|"


class Problem(NamedTuple):
    row_number: int  # as a spreadsheet shows it
    column: str | None
    message: str

    def __str__(self) -> str:
        return f"row {self.row_number}{f', column {self.column}' if self.column else ''}: {self.message}"


class InvalidTableError(EarisError):
    """`problems` has every problem of the file. The message lists the first ones."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = sorted(problems, key=lambda problem: problem.row_number)
        lines = [_shorten_text(str(each)) for each in self.problems[:_MAX_REPORTED_PROBLEM_COUNT]]
        if omitted_count := len(problems) - len(lines):
            lines.append(f"and {omitted_count:,} more")
        super().__init__("\n".join(["nothing was stored, because the file has errors:", *lines]))


class Table(NamedTuple):
    rows: dict[int, dict[str, str]]  # by row number: the stripped cell of each known column in the header
    ignored_headings: list[str]
    problems: list[Problem]


def read_table(content: bytes, columns: Sequence[str]) -> Table:
    """Read the rows below the header, which must have the first of `columns`."""
    if len(content) > MAX_FILE_BYTES:
        raise EarisError(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise EarisError('the file is not UTF-8 text; save it from the spreadsheet as "CSV UTF-8"') from None
    columns_by_key = {_fold_heading(column): column for column in columns}
    delimiter, header_number, headings = _find_header(text, list(columns_by_key))
    keys = list(map(_fold_heading, headings))
    indices = {columns_by_key[key]: index for index, key in enumerate(keys) if key in columns_by_key}
    ignored = [each for each, key in zip(headings, keys, strict=True) if each and key not in columns_by_key]
    problems = [Problem(header_number, *each) for each in _check_header(keys, ignored, columns_by_key)]
    rows: dict[int, dict[str, str]] = {}
    for number, cells in islice(_iter_records(text, delimiter), header_number, None):
        if number > _MAX_ROW_NUMBER or len(rows) + len(problems) > MAX_ROW_COUNT:
            break
        if any(cells[len(headings) :]):
            message = f"it has more cells than the header; put a cell that holds {delimiter!r} in quotes"
            problems.append(Problem(number, None, message))
        elif any(cells) and cells != headings:  # a long report may repeat its header
            rows[number] = {name: cells[i] if i < len(cells) else "" for name, i in indices.items()}
    else:
        if len(rows) <= MAX_ROW_COUNT:
            return Table(rows, ignored, problems)
    raise EarisError(f"the file has more than {MAX_ROW_COUNT:,} rows; split it")


def _find_header(text: str, keys: Sequence[str]) -> tuple[str, int, list[str]]:
    """Return the delimiter, number and cells of the first row with the most `keys`: a title may have one."""
    header, max_key_count = None, 0
    for delimiter in _DELIMITERS:
        with suppress(InvalidTableError):  # quotes are valid only next to the right delimiter
            for number, cells in islice(_iter_records(text, delimiter), _MAX_HEADER_ROW_NUMBER):
                found_keys = set(map(_fold_heading, cells[:_MAX_COLUMN_COUNT])).intersection(keys)
                if keys[0] in found_keys and len(found_keys) > max_key_count:
                    header, max_key_count = (delimiter, number, cells), len(found_keys)
    if header is None:
        raise EarisError(
            f"no header with a column {keys[0]!r} is in the first {_MAX_HEADER_ROW_NUMBER} rows of the file"
        )
    if len(header[2]) > _MAX_COLUMN_COUNT:
        raise EarisError(f"the header has more than {_MAX_COLUMN_COUNT:,} columns")
    return header


def _check_header(
    keys: Sequence[str], ignored_headings: Sequence[str], columns_by_key: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """Ignoring a misspelt column would leave out its restrictions."""
    for key, column in columns_by_key.items():
        if keys.count(key) > 1:
            yield column, "the header has this column more than once"
    absent_keys = columns_by_key.keys() - keys
    for heading in ignored_headings:
        for key in get_close_matches(_fold_heading(heading), absent_keys, 1, _MIN_MISSPELLING_SIMILARITY):
            yield heading, f"correct the heading to {columns_by_key[key]}, or give it an unrelated one"


def _iter_records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # Without `strict`, an unclosed quote would silently take in all later rows.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, list(map(str.strip, cells))
    except csv.Error as error:
        problem = Problem(number + 1, None, f"it is not valid CSV ({error}); check its quotation marks")
        raise InvalidTableError([problem]) from None


def _fold_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _shorten_text(text: str) -> str:
    """Keep both ends: a message starts with the position and ends with the remedy."""
    half_length = _MAX_PROBLEM_LENGTH // 2
    return text if len(text) <= _MAX_PROBLEM_LENGTH else f"{text[:half_length]}...{text[-half_length:]}"
