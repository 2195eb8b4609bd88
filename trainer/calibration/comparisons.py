"""Comparing samples in all pairs, with a matcher that has no calibration yet."""

from typing import Any

import numpy as np

from device.recognition.arrays import BoolArray, FloatArray
from device.recognition.components import Matcher, stack_templates
from trainer.parallel import map_in_threads, split_rows
from trainer.samples import LabelledSamples
from trainer.similarity_matrix import PROBE_BLOCK_SIZE, build_symmetric_matrix, compare_with_later_templates


class PairwiseComparisons:
    """The raw outputs for pairs of `labelled` samples. The earlier sample of a pair is the probe.

    `similarity` is the symmetric matrix of stage 1 outputs, with -inf on its diagonal.
    """

    def __init__(self, matcher: Matcher[Any], labelled: LabelledSamples) -> None:
        self.labelled = labelled
        self._matcher = matcher
        self._probes = list(map_in_threads(matcher.extract_features, labelled.samples, "extracting features"))
        self._templates = stack_templates([matcher.encode_template(probe) for probe in self._probes])
        self.similarity = self._compute_similarity()

    def compute_svm_scores(self, pair_mask: BoolArray) -> FloatArray:
        """Return the raw stage 2 output for each pair that `pair_mask` marks, in row-major order."""

        def score_row(row: int) -> FloatArray:
            columns = np.flatnonzero(pair_mask[row])
            names = [self.labelled.names[column] for column in columns]
            return self._matcher.compute_svm_scores(self._probes[row], self._templates[columns], names)

        rows = np.flatnonzero(pair_mask.any(axis=1)).tolist()
        return np.concatenate([np.zeros(0), *map_in_threads(score_row, rows, "scoring with the SVM")])

    def _compute_similarity(self) -> FloatArray:
        def compare_block(rows: slice) -> list[FloatArray]:
            templates = self._templates[rows.start :]
            return compare_with_later_templates(self._matcher, self._probes[rows], templates)

        blocks = split_rows(len(self.labelled), PROBE_BLOCK_SIZE)
        return build_symmetric_matrix(map_in_threads(compare_block, blocks, "comparing"), len(self.labelled))
