"""Scoring every pair of a dataset's images with the device's own matcher."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from device.domain.modality import Modality
from device.formatting import escape_formula
from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.dataset import Dataset
from device.recognition.model import Model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.encoding import EncodedSamples, encode_dataset
from trainer.parallel import WorkerPool, split_rows
from trainer.progress import log
from trainer.similarity_matrix import PROBE_BLOCK_SIZE, build_symmetric_matrix, compare_with_later_templates

EAR_BLOCK_SIZE = 32  # probes. An ear pair is slow, so a few hundred images must keep every worker busy


class _RowBlock(NamedTuple):
    """Consecutive probes, with the templates and names of all samples from the first of them on."""

    model: Model
    probes: list[Sample]
    templates: TemplateArray
    names: list[str]


def score_pairs(encoded: EncodedSamples, pool: WorkerPool) -> Iterator[FloatArray]:
    """Yield, for each sample, its 1:1 scores as the probe against all later samples."""
    return chain.from_iterable(_map_blocks(encoded, pool, "scoring", lambda _: _score_block))


def compute_all_similarities(encoded: EncodedSamples, pool: WorkerPool) -> FloatArray:
    """Return the symmetric matrix of stage 1 outputs, with -inf on its diagonal."""
    blocks = _map_blocks(encoded, pool, "comparing", lambda _: _compare_block)
    return build_symmetric_matrix(blocks, len(encoded.templates))


def write_pair_scores(model: Model, root: Path, dataset: Dataset, file: BinaryIO, pool: WorkerPool) -> None:
    """Write the CSV row `a,b,score` for each unordered pair, with paths relative to `root`.

    The score is empty if either image was rejected.
    """
    encoded, rejections = encode_dataset(model, dataset, pool)
    for rejection in rejections.values():
        log.warning("no scores for %s", rejection)
    cells = [format_path_cell(path.relative_to(root)) for path in [*encoded.labelled.paths, *rejections]]
    file.write(b"a,b,score\n")
    file.writelines(
        _map_blocks(encoded, pool, "scoring", lambda rows: partial(_format_block, cells[rows.start :]))
    )
    file.writelines(_format_rows(cells[len(encoded.labelled) :], [np.zeros(0)] * len(rejections)))


def format_path_cell(path: Path) -> str:
    """Quote `path` as a CSV cell. The formula guard is `./`, with which it still names the same file."""
    return quote_cell(escape_formula(path.as_posix(), prefix="./"))


def quote_cell(text: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow([text])
    return buffer.getvalue().removesuffix("\r\n")


def _map_blocks[Result](
    encoded: EncodedSamples,
    pool: WorkerPool,
    description: str,
    create_function: Callable[[slice], Callable[[_RowBlock], Result]],
) -> Iterator[Result]:
    """For each block of rows, run the function that `create_function` returns for those rows."""
    model, labelled, templates = encoded
    block_size = EAR_BLOCK_SIZE if model.modality == Modality.EAR else PROBE_BLOCK_SIZE
    blocks = split_rows(len(labelled), block_size)
    tasks = (
        partial(
            create_function(rows),
            _RowBlock(model, labelled.samples[rows], templates[rows.start :], labelled.names[rows.start :]),
        )
        for rows in blocks
    )
    return pool.run_tasks(tasks, len(blocks), description)


def _compare_block(block: _RowBlock) -> list[FloatArray]:
    return [similarity for _, similarity in _compare_probes(Recogniser(block.model), block)]


def _score_block(block: _RowBlock) -> list[FloatArray]:
    recogniser = Recogniser(block.model)
    return [
        recogniser.score_similarity(probe, block.templates[start:], block.names[start:], similarity).values
        for start, (probe, similarity) in enumerate(_compare_probes(recogniser, block), 1)
    ]


def _compare_probes(recogniser: Recogniser, block: _RowBlock) -> Iterator[tuple[Any, FloatArray]]:
    """Yield each probe's features, with its similarity to each later template."""
    probes = list(map(recogniser.matcher.extract_features, block.probes))
    for similarity in compare_with_later_templates(recogniser.matcher, probes, block.templates):
        yield probes.pop(0), similarity  # stage 2 caches large arrays in a probe


def _format_block(cells: list[str], block: _RowBlock) -> bytes:
    return b"".join(_format_rows(cells, _score_block(block)))


def _format_rows(cells: Sequence[str], score_rows: Iterable[FloatArray]) -> Iterator[bytes]:
    """Pair each of `cells` with each later one. The pairs past the end of its `score_rows` have no score."""
    # One format operation for all of a probe's lines takes half the time of one for each line.
    prefixes = [f"{cell},".replace("%", "%%").encode(errors="surrogateescape") for cell in cells]
    scored_ends, empty_ends = ([prefix + end for prefix in prefixes] for end in (b"%.5f\n", b"\n"))
    for start, scores in enumerate(score_rows, 1):
        stop = start + len(scores)
        row_format = prefixes[start - 1].join([b"", *scored_ends[start:stop], *empty_ends[stop:]])
        yield row_format % tuple(scores.tolist())
