"""Verification error rates over comparisons, and identification error rates over trials."""

import math
from collections.abc import Sequence

import numpy as np

from device.recognition.arrays import BoolArray, FloatArray
from trainer.evaluation.comparisons import Comparisons, IndexColumn
from trainer.evaluation.metrics import (
    Rate,
    RateEstimator,
    find_eer_threshold,
    find_fixed_rate_thresholds,
    find_fmr_thresholds,
)
from trainer.evaluation.results import (
    Histogram,
    IdentificationPoint,
    IdentificationRates,
    VerificationPoint,
    VerificationRates,
)
from trainer.evaluation.trials import Trial

MAX_RANK = 20
DET_POINT_COUNT = 30
HISTOGRAM_BIN_COUNT = 50
FIXED_FMRS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
FIXED_FPIRS = (1e-1, 1e-2, 1e-3, 1e-4)


class VerificationCalculator:
    """Pools comparisons by the probe's person. `sign` is -1 if the scores are negated distances."""

    def __init__(self, comparisons: Comparisons, sign: int = 1) -> None:
        self._sign = sign
        self._estimator = RateEstimator(comparisons.probe_identities, comparisons.probe_paths)
        self._probe_count = len(comparisons.probe_paths)
        is_mated, is_non_mated = comparisons.is_mated, comparisons.is_completed_non_mated
        self._mated_scores = comparisons.scores[is_mated]
        self._non_mated_scores = comparisons.scores[is_non_mated]
        self._mated_probes = comparisons.probe_indices[is_mated]
        self._non_mated_probes = comparisons.probe_indices[is_non_mated]
        self._non_mated_counts = self._count_by_probe(self._non_mated_probes)
        self._eer_threshold = find_eer_threshold(self._mated_scores, self._non_mated_scores)

    def compute_rates(self, threshold: float) -> VerificationRates:
        """A mated comparison that failed counts as a false non-match."""
        false_match_counts = self._count_by_probe(self._non_mated_probes[self._non_mated_scores >= threshold])
        return VerificationRates(
            fmr=self._estimator.pool_counts(false_match_counts, self._non_mated_counts),
            fnmr=self._compute_non_match_rate(threshold, np.ones(len(self._mated_scores), bool)),
        )

    def compute_rates_at_eer(self) -> VerificationRates:
        return self.compute_rates(self._eer_threshold)

    def compute_operating_points(self) -> list[VerificationPoint]:
        """Return the point of the EER, then one for each of FIXED_FMRS that is measurable."""
        thresholds = find_fixed_rate_thresholds(self._non_mated_scores, FIXED_FMRS)
        points = []
        for fixed_fmr, threshold in [(None, self._eer_threshold), *thresholds.items()]:
            rates = self.compute_rates(threshold)
            fnmr = self._compute_non_match_rate(threshold, self._mated_scores > -np.inf)
            points.append(VerificationPoint(fixed_fmr, self._sign * threshold, rates.fmr, fnmr, rates.fnmr))
        return points

    def compute_det(self) -> list[VerificationRates]:
        """Return points evenly spaced in log(FMR), by increasing threshold. The last has no false match."""
        thresholds = select_log_spaced_thresholds(self._non_mated_scores, DET_POINT_COUNT)
        return [self.compute_rates(threshold) for threshold in thresholds.tolist()]

    def compute_histogram(self) -> Histogram:
        mated_scores = self._sign * self._mated_scores[np.isfinite(self._mated_scores)].astype(float)
        non_mated_scores = self._sign * self._non_mated_scores
        edges = np.histogram_bin_edges(np.concatenate([mated_scores, non_mated_scores]), HISTOGRAM_BIN_COUNT)
        return Histogram(
            edges.tolist(),
            mated_counts=np.histogram(mated_scores, edges)[0].tolist(),
            non_mated_counts=np.histogram(non_mated_scores, edges)[0].tolist(),
        )

    def _compute_non_match_rate(self, threshold: float, is_eligible: BoolArray) -> Rate:
        return self._estimator.pool_counts(
            self._count_by_probe(self._mated_probes[is_eligible & (self._mated_scores < threshold)]),
            self._count_by_probe(self._mated_probes[is_eligible]),
        )

    def _count_by_probe(self, probe_indices: IndexColumn) -> IndexColumn:
        return np.bincount(probe_indices, minlength=self._probe_count)


class IdentificationCalculator:
    """Pools trials by person. A mated probe's failure to acquire counts in FNIR and the CMC."""

    def __init__(self, trials: Sequence[Trial], sign: int = 1) -> None:
        self._sign = sign
        self._is_mated = np.array([trial.is_mated for trial in trials], bool)
        self._ranks = np.array([trial.rank for trial in trials])
        self._search_scores = np.array([trial.search_score for trial in trials])
        self.estimator = RateEstimator([trial.identity for trial in trials], [trial.path for trial in trials])

    def compute_cmc(self) -> list[Rate]:
        ranks = range(1, MAX_RANK + 1) if self._is_mated.any() else ()
        return [self.estimator.compute_rate(self._ranks <= rank, self._is_mated) for rank in ranks]

    def compute_rates(self, target_fpir: float) -> IdentificationRates:
        """Return the rates at the threshold that the model's calibration gives for `target_fpir`."""
        return self._compute_rates_at(-math.log10(target_fpir), target_fpir)

    def compute_operating_points(self) -> list[IdentificationPoint]:
        """Return a point for each of FIXED_FPIRS that is measurable."""
        thresholds = find_fixed_rate_thresholds(self._search_scores[~self._is_mated], FIXED_FPIRS)
        points = []
        for fixed_fpir, threshold in thresholds.items():
            rates = self._compute_rates_at(threshold, fixed_fpir)
            points.append(IdentificationPoint(fixed_fpir, self._sign * threshold, rates.fpir, rates.fnir))
        return points

    def _compute_rates_at(self, threshold: float, target_fpir: float) -> IdentificationRates:
        is_accepted = self._search_scores >= threshold
        is_rank_one = self._ranks == 1
        return IdentificationRates(
            target_fpir,
            fnir=self.estimator.compute_rate(~(is_accepted & is_rank_one), self._is_mated),
            fpir=self.estimator.compute_rate(is_accepted, ~self._is_mated),
            misidentification_rate=self.estimator.compute_rate(is_accepted & ~is_rank_one, self._is_mated),
        )


def select_log_spaced_thresholds(non_mated_scores: FloatArray, count: int) -> FloatArray:
    """Return at most `count` increasing thresholds, evenly spaced in the logarithm of the false matches."""
    score_ranks = np.unique(np.geomspace(1, len(non_mated_scores), count).astype(int))
    return np.unique(find_fmr_thresholds(non_mated_scores, score_ranks - 1))
