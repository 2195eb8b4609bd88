"""Score files as systems under test: their images matched to a dataset, and their direction."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device.domain.errors import DatasetError
from device.formatting import format_names
from device.recognition.arrays import BoolArray, FloatArray, IndexArray
from device.recognition.dataset import Dataset, label_images, read_dataset
from trainer.evaluation.pair_table import PairTable
from trainer.evaluation.score_csv import ScoreRows, read_score_rows
from trainer.progress import log


@dataclass(frozen=True, eq=False)
class ScoreFile:
    name: str
    table: PairTable  # higher is more similar
    is_distance: bool  # if so, the table holds the file's values negated
    notes: list[str]
    warnings: list[str]


def read_score_files(
    paths: Sequence[Path], root: Path | None, pattern: str | None
) -> tuple[Dataset, list[ScoreFile]]:
    """Return the images to evaluate on, and the files. Without `root`, the files' paths give the identities.

    With it, the dataset is reduced to the identities that the files name.
    """
    files = [read_score_rows(path) for path in dict.fromkeys(paths)]
    if root:
        dataset = read_dataset(root, pattern)
        images = [_match_images(rows, root, dataset) for rows in files]
        named = {path for paths in images for path in paths}
        if omitted := [name for name, paths in dataset.items() if named.isdisjoint(paths)]:
            log.warning("skipped the identities that no score file names: %s", format_names(omitted))
        dataset = {name: paths for name, paths in dataset.items() if not named.isdisjoint(paths)}
    else:
        images = [_strip_common_directory(rows.image_names, pattern) for rows in files]
        dataset = label_images({path for paths in images for path in paths}, pattern)
    return dataset, [_build_score_file(*each, dataset) for each in zip(files, images, strict=True)]


def _split_name(name: str) -> tuple[str, ...]:
    """Return the parts of a path from any operating system, without its root."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name.strip()))
    return tuple(part for part in parts if part not in ("", ".")) or ("?",)


def _strip_common_directory(names: Sequence[str], pattern: str | None) -> list[Path]:
    """Make the paths relative to the dataset's directory. A pattern describes relative paths as they are."""
    paths = list(map(_split_name, names))
    if pattern and not any(re.match(r"\s*([A-Za-z]:)?[/\\]", name) for name in names):
        return [Path(*parts) for parts in paths]
    depth = len(os.path.commonprefix([parts[:-1] for parts in paths]))  # noqa: RUF071  (of parts, not text)
    return [Path(*parts[depth:]) for parts in paths]


def _match_images(rows: ScoreRows, root: Path, dataset: Dataset) -> list[Path]:
    """Return the image that each name ends with, or whose path ends with the name. Suffixes may differ."""
    by_path: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    by_tail: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in (path for paths in dataset.values() for path in paths):
        relative_path = path.relative_to(root)
        for spelling in (relative_path, relative_path.with_suffix("")):
            parts = _split_name(spelling.as_posix())
            by_path[parts].append(path)
            for start in range(1, len(parts)):
                by_tail[parts[start:]].append(path)
    images = []
    for name in rows.image_names:
        matches: list[Path] = []
        for parts in (_split_name(name), _split_name(re.sub(r"\.\w+\s*$", "", name))):
            tails = (parts[start:] for start in range(len(parts)))
            matches = matches or next(filter(None, map(by_path.get, tails)), by_tail.get(parts, []))
        if len(matches) != 1:
            raise DatasetError(
                f"{rows.path}: {name!r} names {len(matches)} images of {root}; expected a path below it"
            )
        images += matches
    return images


def _build_score_file(rows: ScoreRows, images: Sequence[Path], dataset: Dataset) -> ScoreFile:
    paths = [path for paths in dataset.values() for path in paths]
    indices_by_path = {path: index for index, path in enumerate(paths)}
    indices = np.array([indices_by_path.get(path, -1) for path in images], np.int32)  # -1: it has no identity
    probes, references = indices[rows.probe_indices], indices[rows.reference_indices]
    is_pair = (probes != references) & (probes >= 0) & (references >= 0)
    probes, references, values = probes[is_pair], references[is_pair], rows.values[is_pair]
    labels = np.repeat(np.arange(len(dataset), dtype=np.int32), list(map(len, dataset.values())))
    is_mated_lower = _is_mated_lower(rows.path, values, labels[probes] == labels[references])
    is_distance = is_mated_lower if rows.value_column == "score" else rows.value_column == "distance"
    scores = np.where(np.isnan(values), -np.inf, -values if is_distance else values)
    if np.isposinf(scores).any():
        raise DatasetError(f"{rows.path} has an infinite {rows.value_column} for a perfect match; cap it")
    table = PairTable(len(paths), probes, references, scores)
    if conflict := table.find_conflict():
        a, b = (paths[index] for index in conflict)
        raise DatasetError(f"{rows.path} gives the pair {a}, {b} more than one {rows.value_column}")

    name, notes, warnings = str(rows.path), [], []
    if is_distance and rows.value_column == "score":
        notes.append(f"{name} is read as distances, because its mated pairs have the lower scores.")
    if is_distance != is_mated_lower:
        order = "lower" if is_mated_lower else "higher"
        warnings.append(f"{name} has the column `{rows.value_column}`, but its mated pairs are {order}.")
    if unlisted_count := np.count_nonzero(~table.is_image_listed):
        warnings.append(f"{name} omits {unlisted_count:,} of the images; they count as failures to acquire.")
    return ScoreFile(name, table, is_distance, notes, warnings)


def _is_mated_lower(path: Path, values: FloatArray, is_mated: BoolArray) -> bool:
    """Return whether a mated pair has the lower value more often than the higher one."""
    is_finite = np.isfinite(values)
    mated, non_mated = values[is_finite & is_mated], np.sort(values[is_finite & ~is_mated])
    if not len(mated) or not len(non_mated):
        raise DatasetError(
            f"{path} has {len(mated):,} mated and {len(non_mated):,} non-mated scores, and needs both; "
            "if the identities are wrong, pass --pattern"
        )
    ranks: IndexArray = np.searchsorted(non_mated, mated) + np.searchsorted(non_mated, mated, side="right")
    return bool(ranks.mean() < len(non_mated))
