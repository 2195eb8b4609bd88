"""Reading a CSV file of any system's pair scores."""

import csv
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from device.domain.errors import EarisError
from device.recognition.arrays import FloatArray, IndexArray

MAX_PAIR_COUNT = 50_000_000  # all pairs of 10,000 images
MAX_HEADER_LINE = 10  # titles and comments may precede the header
MAX_HEADER_LENGTH = 65_536
DELIMITERS = ",;\t"
IMAGE_COLUMNS = [("a", "b"), ("probe", "reference")]
VALUE_COLUMNS = ["score", "similarity", "distance"]
MISSING_VALUES = {"", "na", "n/a", "#n/a", "none", "null"}


class ScoreRows(NamedTuple):
    """A file's rows, with the images as indices into `image_names`. A missing value is NaN."""

    path: Path
    value_column: str  # one of VALUE_COLUMNS
    image_names: list[str]
    probe_indices: IndexArray
    reference_indices: IndexArray
    values: FloatArray


class _Header(NamedTuple):
    line_number: int
    delimiter: str
    value_column: str
    column_indices: list[int]  # of the probe, the reference and the value
    column_count: int


def read_score_rows(path: Path) -> ScoreRows:
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            return _read_rows(path, file, _read_header(path, file))
    except OSError as error:
        raise EarisError(f"{path}: {error.strerror}") from error
    except csv.Error as error:
        raise EarisError(f"{path} is not valid CSV: {error}") from error


def _read_header(path: Path, file: TextIO) -> _Header:
    for line_number in range(1, MAX_HEADER_LINE + 1):
        line = file.readline(MAX_HEADER_LENGTH)
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [cell.strip().lower() for cell in cells]
            image_columns = next((pair for pair in IMAGE_COLUMNS if set(pair) <= set(names)), None)
            value_columns = [name for name in names if name in VALUE_COLUMNS]
            if image_columns and len(value_columns) > 1:
                raise EarisError(f"{path} has the columns {' and '.join(value_columns)}: keep only one")
            if image_columns and value_columns:
                indices = [names.index(name) for name in (*image_columns, *value_columns)]
                return _Header(line_number, delimiter, value_columns[0], indices, len(names))
    raise EarisError(f"{path} has no header `a,b,score` or `a,b,distance`; expected a CSV file in UTF-8")


def _read_rows(path: Path, file: TextIO, header: _Header) -> ScoreRows:
    image_indices: dict[str, int] = defaultdict(count().__next__)
    probes, references, values = array("i"), array("i"), array("d")
    rows = _parse_rows(path, file, header)
    for probe, reference, value in islice(rows, MAX_PAIR_COUNT):
        probes.append(image_indices[probe])
        references.append(image_indices[reference])
        values.append(value)
    if next(rows, None):
        raise EarisError(f"{path} has more than the limit of {MAX_PAIR_COUNT:,} rows")
    if not values:
        raise EarisError(f"{path} has no rows below its header")
    return ScoreRows(
        path, header.value_column, list(image_indices), *map(np.asarray, (probes, references, values))
    )


def _parse_rows(path: Path, file: TextIO, header: _Header) -> Iterator[tuple[str, str, float]]:
    probe_column, reference_column, value_column = header.column_indices
    column_count = header.column_count
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True)
    for row in reader:
        try:
            if len(row) != column_count or not (row[probe_column] and row[reference_column]):
                if not "".join(row).strip():
                    continue
                row = _fit_row(row, header)
            try:
                value = float(row[value_column])
            except ValueError:
                value = _parse_irregular_value(row[value_column], header)
        except ValueError as error:
            raise EarisError(f"{path}, line {header.line_number + reader.line_num}: {error}") from error
        yield row[probe_column], row[reference_column], value


def _fit_row(row: list[str], header: _Header) -> list[str]:
    """Pad or trim empty trailing cells. Other surplus cells may be an unquoted decimal comma."""
    if any(row[header.column_count :]):
        raise ValueError(f"{len(row)} cells, but the header has {header.column_count}")
    row = row + [""] * header.column_count
    if not all(row[index] for index in header.column_indices[:2]):
        raise ValueError("expected the names of two images")
    return row


def _parse_irregular_value(cell: str, header: _Header) -> float:
    if cell.strip().lower() in MISSING_VALUES:
        return math.nan
    if header.delimiter == ";":  # the format of spreadsheets that write a decimal comma
        with suppress(ValueError):
            return float(cell.replace(",", "."))
    raise ValueError(f"the {header.value_column} {cell[:40]!r} is not a number such as 0.25, or empty")
