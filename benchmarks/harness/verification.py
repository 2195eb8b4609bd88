"""Verification (1:1): the scores of all pairs of a dataset's images."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from device.recognition.arrays import FloatArray, IndexArray
from device.recognition.components import stack_templates
from device.recognition.dataset import Dataset
from device.recognition.recogniser import Recogniser
from trainer.encoding import EncodedSamples
from trainer.evaluation.metrics import find_eer_threshold, find_fmr_thresholds
from trainer.pair_scores import score_pairs
from trainer.parallel import WorkerPool, map_in_threads
from trainer.samples import PreprocessedDataset


class PairScores(NamedTuple):
    mated: FloatArray
    non_mated: FloatArray

    def count_false_non_matches(self, fmrs: FloatArray) -> IndexArray:
        """Count them at the lowest threshold that keeps the measured FMR within each of `fmrs`."""
        thresholds = find_fmr_thresholds(self.non_mated, (fmrs * len(self.non_mated)).astype(np.intp))
        return np.searchsorted(np.sort(self.mated), thresholds)

    def compute_eer(self) -> float:
        threshold = find_eer_threshold(self.mated, self.non_mated)
        return float(np.mean(self.mated < threshold) + np.mean(self.non_mated >= threshold)) / 2


class ScoreMatrix:
    """The score of each unordered pair of images. It is -inf if either is a failure to acquire."""

    def __init__(self, recogniser: Recogniser, dataset: Dataset, preprocessed: PreprocessedDataset) -> None:
        labelled, rejections = preprocessed
        name_by_path = {path: name for name, paths in dataset.items() for path in paths}
        self._names = np.array([name_by_path[path] for path in [*labelled.paths, *rejections]])
        self._scores = np.full((len(self._names), len(self._names)), -np.inf)
        templates = stack_templates(
            list(map_in_threads(recogniser.encode_sample, labelled.samples, "encoding"))
        )
        encoded = EncodedSamples(recogniser.model, labelled, templates)
        for row, scores in enumerate(score_pairs(encoded, WorkerPool(cpu_count()))):
            self._scores[row, row + 1 : len(labelled)] = scores

    def select_pairs(self, identities: Iterable[str]) -> PairScores:
        """Return the scores of the pairs whose images both belong to `identities`."""
        is_selected = np.isin(self._names, list(identities))
        is_pair = np.triu(np.outer(is_selected, is_selected), 1)
        is_mated = self._names[:, None] == self._names
        return PairScores(self._scores[is_pair & is_mated], self._scores[is_pair & ~is_mated])
