"""Score normalisation: divisors for a similarity that the capture conditions may have inflated.

Ears from another camera or illumination all differ from the training set in the same way, so their non-mated
scores are higher than the calibration assumes. So are those of two ears captured in the same view.

The constants were set by hand, and made stricter after false accepts on the datasets in docs/ear.md.
"""

import math
from statistics import median

import numpy as np

from device.recognition.arrays import FloatArray

MIN_COHORT_SIZE = 5  # enrolled people needed to estimate the non-mated score distribution
MAX_DOMAIN_SHIFT_DIVISOR = 2.5
VIEW_PENALTY = 0.8  # added to the divisor of two identical views


def compute_cohort_divisor(similarities: FloatArray, person_count: int) -> float:
    """Return a divisor that grows with the median of a probe's `similarities` to `person_count` people.

    Most of those comparisons are non-mated, so the expected median is near 0.
    """
    return float(1 + 4.5 * (median(similarities.tolist()) - 0.02 - 0.1 / math.sqrt(person_count)))


def compute_novelty_divisor(probe_novelty: float, reference_novelties: FloatArray) -> float:
    """Return a divisor that grows with the distance from the training set. A typical novelty is 1."""
    return float((math.sqrt(probe_novelty * median(reference_novelties.tolist())) / 1.1) ** 1.5)


def compute_pair_divisors(
    gallery_divisor: float, probe_novelty: float, reference_novelties: FloatArray, view_cosines: FloatArray
) -> FloatArray:
    """Return each reference's divisor: a domain shift term, plus a penalty for a similar view.

    The domain shift term is `gallery_divisor`, or more if both images of the pair are outliers. High
    non-mated scores occur mostly in the same view, where mated scores are far above the threshold.
    """
    outlier_divisors = np.minimum(probe_novelty, reference_novelties) / 2
    domain_shift = np.clip(np.maximum(gallery_divisor, outlier_divisors), 1, MAX_DOMAIN_SHIFT_DIVISOR)
    return np.asarray(domain_shift + VIEW_PENALTY * np.maximum(view_cosines, 0))
