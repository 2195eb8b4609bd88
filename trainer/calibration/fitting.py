"""Fitting the calibration of both stages to non-mated comparisons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from device.recognition.arrays import BoolArray
from device.recognition.calibration import Calibration
from trainer.calibration.comparisons import PairwiseComparisons
from trainer.calibration.curves import MIN_TAIL_COUNT, compute_max_measured_score, fit_curve
from trainer.recipes.recipe import Cascade

MIN_SVM_COMPARISON_COUNT = 4 * MIN_TAIL_COUNT  # set by hand


class NonMatedPairs(NamedTuple):
    comparisons: PairwiseComparisons
    pair_mask: BoolArray  # marks each non-mated pair once


def fit_calibration(
    folds: Sequence[NonMatedPairs],
    cascade: Cascade | None,
    target_fpir: float,
    description: str,
    scale_count: int = MIN_TAIL_COUNT,
) -> Calibration:
    """Calibrate on the pooled pairs of `folds`, whose people `description` names.

    `scale_count` is that of the SVM's curve: see `fit_curve`.
    """
    similarity = np.concatenate([comparisons.similarity[pair_mask] for comparisons, pair_mask in folds])
    comparison_count = len(similarity)
    distance_curve = fit_curve(similarity, comparison_count)
    svm_curve = None
    if cascade:
        # On a small dataset, lower reject_threshold until enough comparisons reach the SVM to fit its curve.
        top_scores = np.sort(distance_curve(similarity))[-MIN_SVM_COMPARISON_COUNT:]
        reject_threshold = min(cascade.reject_threshold, float(top_scores[0]))
        cascade = cascade._replace(reject_threshold=reject_threshold)
        svm_outputs = []
        for comparisons, pair_mask in folds:
            is_candidate = distance_curve(comparisons.similarity) >= reject_threshold
            svm_outputs.append(comparisons.compute_svm_scores(pair_mask & is_candidate))
        svm_curve = fit_curve(np.concatenate(svm_outputs), comparison_count, scale_count)
    return Calibration(
        target_fpir,
        distance_curve,
        svm_curve,
        **(cascade or Cascade(accept_margin=0.0))._asdict(),
        max_measured_score=compute_max_measured_score(comparison_count),
        basis=f"{comparison_count:,} comparisons between {description}",
    )
