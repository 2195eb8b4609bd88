"""Scores of pairs of images, and the trials and comparisons that they give."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from device.domain.errors import DatasetError
from device.recognition.arrays import BoolArray, FloatArray
from trainer.evaluation.comparisons import IndexColumn
from trainer.evaluation.protocols import Fold
from trainer.evaluation.trials import Probe, ReferenceSet, Trial


class MissingPairError(DatasetError):
    """A search needs a pair that a score file does not list."""


class PairTable:
    """A sparse table by the images' indices in the dataset. A comparison that failed scores -inf."""

    def __init__(
        self, image_count: int, probes: IndexColumn, references: IndexColumn, scores: FloatArray
    ) -> None:
        self.image_count = image_count
        keys = self._compute_keys(probes, references)
        order = np.argsort(keys, kind="stable")
        self._keys, self._scores = keys[order], scores[order]
        self.is_image_listed = self._mask_images(probes, references)
        self.is_image_acquired = self._mask_images(probes[scores > -np.inf], references[scores > -np.inf])

    def find_conflict(self) -> tuple[int, int] | None:
        """Return an ordered pair that has two different scores, if there is one."""
        rows = np.flatnonzero((self._keys[1:] == self._keys[:-1]) & (self._scores[1:] != self._scores[:-1]))
        return divmod(int(self._keys[rows[0]]), self.image_count) if len(rows) else None

    def get_scores(self, probes: IndexColumn, references: IndexColumn) -> FloatArray:
        """Return each pair's score, or else that of its reverse.

        A pair that is not listed is NaN, unless one of its images has no score at all: then it has failed.
        """
        scores = self._look_up_keys(self._compute_keys(probes, references))
        is_missing = np.isnan(scores)
        scores[is_missing] = self._look_up_keys(self._compute_keys(references, probes)[is_missing])
        scores[~(self.is_image_acquired[probes] & self.is_image_acquired[references])] = -np.inf
        return scores

    def list_pair_keys(self) -> IndexColumn:
        """Return the key of each unordered pair that is listed, or of all if the table is complete."""
        probes, references = np.divmod(self._keys, self.image_count)
        keys = _sort_unique(
            self._compute_keys(np.minimum(probes, references), np.maximum(probes, references))
        )
        is_acquired = self.is_image_acquired[keys // self.image_count]
        is_acquired &= self.is_image_acquired[keys % self.image_count]
        is_complete = np.count_nonzero(is_acquired) == math.comb(int(self.is_image_acquired.sum()), 2)
        if is_complete and len(keys) < math.comb(self.image_count, 2):  # it omits its failures
            return self._compute_keys(*np.triu_indices(self.image_count, 1))
        return keys

    def _compute_keys(self, probes: IndexColumn, references: IndexColumn) -> IndexColumn:
        return np.asarray(probes.astype(np.int64) * self.image_count + references)

    def _look_up_keys(self, keys: IndexColumn) -> FloatArray:
        rows = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[rows] == keys, self._scores[rows], np.nan)

    def _mask_images(self, probes: IndexColumn, references: IndexColumn) -> BoolArray:
        mask = np.zeros(self.image_count, bool)
        mask[probes] = mask[references] = True
        return mask


def select_common_pairs(tables: Sequence[PairTable]) -> tuple[IndexColumn, IndexColumn, int]:
    """Return the images of the pairs that every table decides, and the number of the other listed pairs."""
    keys = _sort_unique(np.concatenate([table.list_pair_keys() for table in tables]))
    probes, references = (indices.astype(np.int32) for indices in np.divmod(keys, tables[0].image_count))
    is_common = np.logical_and.reduce([~np.isnan(table.get_scores(probes, references)) for table in tables])
    return probes[is_common], references[is_common], int(np.count_nonzero(~is_common))


def replay_fold(table: PairTable, fold: Fold, image_indices: Mapping[Path, int]) -> list[Trial]:
    """Return the trials of an exhaustive search. Raises `MissingPairError` if the table is too sparse."""
    references = ReferenceSet(fold.references)
    reference_indices = np.array([image_indices[path] for path in references.paths])
    trials = []
    for identity, paths in fold.probes.items():
        for path in paths:
            probe = Probe(path, identity, identity in fold.references, None)
            if not table.is_image_acquired[image_indices[path]]:
                trials.append(Trial(path, identity, probe.is_mated))
                continue
            scores = table.get_scores(np.full_like(reference_indices, image_indices[path]), reference_indices)
            if np.isnan(scores).any():
                raise MissingPairError(f"no row for {path}, {references.paths[np.isnan(scores).argmax()]}")
            trial = references.build_trial(probe, scores)
            trials.append(trial if trial.best_mated else replace(trial, rank=math.inf))
    return trials


def _sort_unique(keys: IndexColumn) -> IndexColumn:
    """On keys that are nearly in order, this is many times faster than the hashing of `np.unique`."""
    keys = np.sort(keys, kind="stable")
    return np.asarray(keys[np.diff(keys, prepend=-1) > 0])
