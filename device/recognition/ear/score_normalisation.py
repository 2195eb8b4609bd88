"""Normalising the structure's scores, which the capture conditions can inflate for non-mated pairs.

Ears from a camera that a model was not fitted on all differ from its training set in the same way. That
common part of their feature maps is the domain shift: the expected Hamming similarity of a non-mated pair.
"""

import numpy as np

from device.recognition.arrays import FloatArray

MIN_COHORT_SIZE = 5  # enrolled people, so that most of a probe's comparisons are non-mated
MAX_COHORT_SIZE = 300
MAX_SHIFT = 0.9
FOREIGN_SHIFT = 0.45  # above that of the tuning cameras to a model of generated ears
UNMEASURED_SHIFT = 0.6  # assumed without a cohort; its growth exceeds that on any tuning camera
MAX_RANKING_SIMILARITY = 0.5  # well below any model's clear accept

# From benchmarks/ear_normalisation.py. The growth is that of the non-mated scores' upper tail.
HOME_SHIFT = 0.04  # the 90th percentile on a model's own camera
GROWTH_PER_SHIFT, GROWTH_PER_VIEW = 3.3, 0.72


def estimate_shifts(min_shift: float, novelties: FloatArray) -> FloatArray:
    """Return each pair's domain shift: `min_shift`, or more if both ears are novel.

    A novelty is the product of two relative energies, so its root is about that of the feature map. All of
    the excess over 1 may be common to the pair, although the cohort is from another camera.
    """
    excess_fractions = 1 - 1 / np.sqrt(np.maximum(novelties, 1))
    shifts: FloatArray = np.maximum(excess_fractions, min_shift)
    return shifts.clip(max=MAX_SHIFT)


def normalise_similarity(similarity: FloatArray, cohort_shift: float, shifts: FloatArray) -> FloatArray:
    """Return the similarity of what remains of two feature maps without their common part.

    Beyond FOREIGN_SHIFT too little remains to accept a pair, so the result stays well below 1. A pair is
    rejected only on the measured `cohort_shift`, because the microtexture can match under any of `shifts`.
    """
    remainder: FloatArray = (similarity - shifts) / (1 - np.minimum(shifts, FOREIGN_SHIFT))
    ranking: FloatArray = np.minimum(similarity - cohort_shift, MAX_RANKING_SIMILARITY)
    return np.asarray(np.maximum(remainder, ranking))


def normalise_region_scores(scores: FloatArray, view_cosines: FloatArray, shifts: FloatArray) -> FloatArray:
    """Divide each row by the growth of the non-mated scores under that pair's domain shift and views."""
    shift_growth = 1 + GROWTH_PER_SHIFT * np.maximum(shifts - HOME_SHIFT, 0)
    view_growth = 1 + GROWTH_PER_VIEW * np.maximum(view_cosines, 0)
    return np.asarray(scores / (shift_growth * view_growth)[:, None])
