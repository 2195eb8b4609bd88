"""An evaluation's tables and raw scores as CSV. A failure is an empty cell."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from device.formatting import escape_text_cell
from device.recognition.arrays import FloatArray
from trainer.evaluation.cells import Row, Table
from trainer.evaluation.evaluate import Measurement
from trainer.pair_scores import format_path_cell, quote_cell
from trainer.parallel import split_rows

_ROWS_PER_BLOCK = 65_536


def encode_table(table: Table) -> bytes:
    """Rates are fractions, with their bounds and counts in columns of their own."""
    rows = [dict(_flatten_row(row)) for row in table.rows]
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\r\n").writerows([rows[0], *(row.values() for row in rows)])
    return _encode_lines([buffer.getvalue()])


def encode_comparisons(measurement: Measurement, root: Path) -> Iterator[bytes]:
    """Yield a row for each 1:1 comparison. The reference is an image, or an identity with its best score."""
    result, _, comparisons = measurement
    probes = [format_path_cell(path.relative_to(root)) for path in comparisons.probe_paths]
    references = [format_path_cell(path.relative_to(root)) for path in comparisons.reference_paths or ()]
    references = references or list(map(_format_text_cell, comparisons.reference_identities))
    # Both formats keep every bit, so that ties and thresholds can be reproduced.
    score_format = ".9g" if comparisons.scores.dtype == np.float32 else ""
    yield f"probe,reference,mated,{'distance' if result.is_distance else 'score'}\n".encode()
    for rows in split_rows(len(comparisons.scores), _ROWS_PER_BLOCK):
        columns = [comparisons.probe_indices, comparisons.reference_indices, comparisons.is_mated.view("u1")]
        cells = _format_finite(result.sign * comparisons.scores[rows], score_format)
        yield _encode_lines(
            f"{probes[a]},{references[b]},{is_mated},{cell}\n"
            for a, b, is_mated, cell in zip(*(each[rows].tolist() for each in columns), cells, strict=True)
        )


def encode_searches(measurement: Measurement, root: Path) -> Iterator[bytes]:
    """Yield a row for each 1:N search, with the mated identity's rank and the top candidate's score."""
    result, run, _ = measurement
    yield f"fold,probe,identity,mated,rank,{'distance' if result.is_distance else 'score'}\n".encode()
    for number, fold in enumerate(run.fold_results, 1):
        ranks = _format_finite(np.array([trial.rank for trial in fold.trials]), ".0f")
        scores = _format_finite(np.array([result.sign * trial.search_score for trial in fold.trials]), "")
        yield _encode_lines(
            f"{number},{format_path_cell(trial.path.relative_to(root))},{_format_text_cell(trial.identity)},"
            f"{trial.is_mated:d},{rank},{score}\n"
            for trial, rank, score in zip(fold.trials, ranks, scores, strict=True)
        )


def _flatten_row(row: Row) -> Iterator[tuple[str, str | float | None]]:
    for heading, cell in row.items():
        if isinstance(cell, str):
            yield heading, escape_text_cell(cell)
        else:
            yield from ((heading + suffix, number) for suffix, number in cell.numbers.items())


def _format_text_cell(text: str) -> str:
    return quote_cell(escape_text_cell(text))


def _format_finite(values: FloatArray, number_format: str) -> list[str]:
    return [format(value, number_format) if math.isfinite(value) else "" for value in values.tolist()]


def _encode_lines(lines: Iterable[str]) -> bytes:
    return "".join(lines).encode(errors="surrogateescape")
