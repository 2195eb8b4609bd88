"""Error rates from scores. A higher score is more similar, and a score equal to the threshold matches."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct, field

from device.recognition.arrays import BoolArray, FloatArray, IndexArray
from device.recognition.dataset import get_person_name

Z_95 = 1.959964  # the standard normal quantile of a two-sided 95% interval
MIN_EXPECTED_ERROR_COUNT = 3  # a rate is reported only if the scores would hold this many errors at it


class Rate(Struct, frozen=True):
    """`count` events in `total` trials, with a 95% confidence interval for the proportion."""

    count: int
    total: int
    lower_bound: float = field(name="low")
    upper_bound: float = field(name="high")

    @property
    def proportion(self) -> float:
        return self.count / max(self.total, 1)


class RateEstimator:
    """Pools the counts of items, such as probes, by person."""

    def __init__(self, identities: Sequence[str], paths: Sequence[Path]) -> None:
        """Each item has one of `identities`, and is a use of the image at one of `paths`."""
        self._person_labels = np.unique(list(map(get_person_name, identities)), return_inverse=True)[1]
        self._image_labels = np.unique(list(map(str, paths)), return_inverse=True)[1]

    def compute_rate(self, is_event: BoolArray, is_eligible: BoolArray | None = None) -> Rate:
        """Return the rate of `is_event` among the eligible items, by default all."""
        is_eligible = np.ones_like(is_event) if is_eligible is None else is_eligible
        return self.pool_counts(is_event & is_eligible, is_eligible)

    def pool_counts(self, counts: FloatArray, totals: FloatArray) -> Rate:
        """Return the rate of each item's `counts` of events in its `totals`."""
        image_labels = self._image_labels[totals > 0]
        trials_per_image = len(image_labels) / max(len(np.unique(image_labels)), 1)
        return estimate_rate(
            np.bincount(self._person_labels, counts),
            np.bincount(self._person_labels, totals),
            trials_per_image,
        )


def estimate_rate(counts: FloatArray, totals: FloatArray, trials_per_image: float = 1.0) -> Rate:
    """Pool each person's `counts` of events in their `totals` of trials.

    One person's trials are correlated, so the Wilson interval uses an effective sample size: the total
    divided by the design effect (the between-person variance over the binomial variance) or by
    `trials_per_image`, whichever is greater.
    """
    count, total = int(counts.sum()), int(totals.sum())
    if not total:
        return Rate(0, 0, 0.0, 1.0)
    proportion = count / total
    design_effect = 1.0
    if 0 < proportion < 1:
        design_effect = float(np.square(counts - proportion * totals).sum() / (count * (1 - proportion)))
    effective_total = total / max(design_effect, trials_per_image, 1)
    return Rate(count, total, *compute_wilson_interval(proportion, effective_total))


def compute_wilson_interval(proportion: float, trial_count: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval, clamped so that rounding cannot exclude `proportion`."""
    shrinkage = Z_95**2 / trial_count
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    half_width = math.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4) / (1 + shrinkage)
    return min(max(centre - half_width, 0), proportion), max(min(centre + half_width, 1), proportion)


def compute_rank(index: int, scores: FloatArray, tie_breakers: FloatArray) -> int:
    """Return the rank, from 1, of entry `index` by `scores` and then `tie_breakers`. It loses a full tie."""
    is_tied = scores == scores[index]
    return int(
        np.count_nonzero(np.where(is_tied, tie_breakers >= tie_breakers[index], scores > scores[index]))
    )


def find_eer_threshold(mated_scores: FloatArray, non_mated_scores: FloatArray) -> float:
    """Return the threshold at which FMR and FNMR are closest."""
    scores = np.concatenate([mated_scores, non_mated_scores])
    thresholds = np.unique(np.append(scores, np.nextafter(scores.max(), np.inf)))
    thresholds = thresholds[thresholds > -np.inf]  # a failure to acquire matches at no threshold
    fnmr = np.searchsorted(np.sort(mated_scores), thresholds) / max(len(mated_scores), 1)
    fmr = 1 - np.searchsorted(np.sort(non_mated_scores), thresholds) / max(len(non_mated_scores), 1)
    return float(thresholds[np.abs(fnmr - fmr).argmin()])


def find_fmr_thresholds(non_mated_scores: FloatArray, false_match_counts: IndexArray) -> FloatArray:
    """Return, for each of `false_match_counts`, the lowest threshold with at most that many false matches."""
    return np.asarray(np.nextafter(np.sort(non_mated_scores)[::-1][false_match_counts], np.inf))


def format_fixed_rate(rate: float) -> str:
    return f"{100 * rate:g}%"


def find_fixed_rate_thresholds(non_mated_scores: FloatArray, rates: Sequence[float]) -> dict[float, float]:
    """Return the lowest threshold that keeps false positives within each measurable one of `rates`."""
    counts = {rate: math.floor(round(rate * len(non_mated_scores), 6)) for rate in rates}
    counts = {rate: count for rate, count in counts.items() if count >= MIN_EXPECTED_ERROR_COUNT}
    thresholds = find_fmr_thresholds(non_mated_scores, np.array(list(counts.values()), np.intp))
    return dict(zip(counts, thresholds.tolist(), strict=True))
