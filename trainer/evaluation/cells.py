"""A table's cells, each as text for people and as numbers for a CSV file."""

import math
from typing import NamedTuple

from trainer.evaluation.metrics import Rate


class Cell(NamedTuple):
    text: str
    numbers: dict[str, float | None]  # by the suffix that a CSV file appends to the column's heading


type Row = dict[str, Cell | str]  # by column heading


class Table(NamedTuple):
    name: str  # the stem of its CSV file
    title: str
    rows: list[Row]

    def list_text_rows(self) -> list[list[str]]:
        """Return the headings, then the text of each row."""
        rows = [[cell if isinstance(cell, str) else cell.text for cell in row.values()] for row in self.rows]
        return [list(self.rows[0]), *rows]


def build_number_cell(value: float | None, template: str, unit: str = "") -> Cell:
    text = "-" if value is None else f"{template.format(value)} {unit}".rstrip()
    return Cell(text, {f" ({unit})" if unit else "": value})


def build_interval_cell(proportion: float, lower_bound: float, upper_bound: float) -> Cell:
    magnitude = max(abs(lower_bound), abs(upper_bound)) or 1
    decimals = max(-1 - math.floor(math.log10(magnitude)), 1)  # two significant digits of a small rate
    if 0.999 < proportion < 1:  # so that an error does not round to 100%
        decimals = -2 - math.floor(math.log10(1 - proportion))
    value, low, high = (f"{100 * each:z.{decimals}f}" for each in (proportion, lower_bound, upper_bound))
    return Cell(f"{value}% [{low}, {high}]", {"": proportion, " low": lower_bound, " high": upper_bound})


def build_rate_cell(rate: Rate | None) -> Cell:
    if not rate or not rate.total:
        return Cell("-", dict.fromkeys(["", " low", " high", " count", " total"]))
    text, numbers = build_interval_cell(rate.proportion, rate.lower_bound, rate.upper_bound)
    return Cell(
        f"{text} {rate.count:,}/{rate.total:,}", numbers | {" count": rate.count, " total": rate.total}
    )
