"""Comparing systems by a paired bootstrap over subjects.

Each replicate draws people with replacement, and every system is measured on that same draw, with its
thresholds found anew. A comparison of two people counts once for each pair of their copies.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from device.recognition.arrays import BoolArray, FloatArray, IndexArray
from device.recognition.dataset import Dataset, get_person_name
from trainer.evaluation.comparisons import Comparisons
from trainer.evaluation.error_rates import select_log_spaced_thresholds
from trainer.evaluation.metrics import format_fixed_rate
from trainer.evaluation.results import Difference, SystemResult
from trainer.evaluation.trials import Trial

REPLICATE_COUNT = 1000
THRESHOLD_COUNT = 256  # per class of scores; among a million, adjacent thresholds differ by 6% in FMR


class Estimate(NamedTuple):
    value: float
    replicates: FloatArray  # NaN where the draw has no comparison of a kind


class _Scores(NamedTuple):
    """Scores, each with the indices of its one or two people. `others` is -1 if there is only one."""

    values: FloatArray
    people: IndexArray
    others: IndexArray

    def select_rows(self, mask: BoolArray) -> "_Scores":
        return _Scores(self.values[mask], self.people[mask], self.others[mask])


class SubjectBootstrap:
    def __init__(self, dataset: Dataset, seed: int) -> None:
        people = sorted(set(map(get_person_name, dataset)))
        self._person_indices = {person: index for index, person in enumerate(people)}
        probabilities = np.full(len(people), 1 / len(people))
        copy_counts = np.random.default_rng(seed).multinomial(len(people), probabilities, REPLICATE_COUNT)
        # (people, replicates). The last row weighs the absent second person of a score.
        self._weights = np.vstack([copy_counts.T, np.ones(REPLICATE_COUNT)])

    def resample_error_rates(
        self, result: SystemResult, comparisons: Comparisons, trials: Sequence[Trial]
    ) -> dict[str, Estimate]:
        """Return the error rates of `result` by name, each with its replicates."""
        return dict(
            [*self._resample_verification(result, comparisons), *self._resample_search(result, trials)]
        )

    def _resample_verification(
        self, result: SystemResult, comparisons: Comparisons
    ) -> Iterator[tuple[str, Estimate]]:
        people = self._index_people(comparisons.probe_identities)[comparisons.probe_indices]
        others = self._index_people(comparisons.reference_identities)[comparisons.reference_indices]
        scores = _Scores(comparisons.scores, people, np.where(others == people, -1, others))
        gfrr, fmr = self._resample_curves(
            scores.select_rows(comparisons.is_mated),
            scores.select_rows(comparisons.is_completed_non_mated),
            [result.sign * point.threshold for point in result.at_fixed_fmr],
        )
        yield "EER", Estimate(result.eer, _select_rows((gfrr + fmr) / 2, np.abs(gfrr - fmr).argmin(axis=0)))
        for point in result.at_fixed_fmr:
            if point.fixed_fmr:
                replicates = _select_at_fixed_rate(gfrr, fmr, point.fixed_fmr)
                name = f"GFRR at FMR {format_fixed_rate(point.fixed_fmr)}"
                yield name, Estimate(point.gfrr.proportion, replicates)

    def _resample_search(
        self, result: SystemResult, trials: Sequence[Trial]
    ) -> Iterator[tuple[str, Estimate]]:
        if not result.cmc:
            return
        is_mated = np.array([trial.is_mated for trial in trials])
        values = [-np.inf if trial.is_mated and trial.rank != 1 else trial.search_score for trial in trials]
        people = self._index_people([trial.identity for trial in trials])
        scores = _Scores(np.array(values), people, np.full_like(people, -1))
        mated = scores.select_rows(is_mated)
        (rank_one_rates,) = self._resample_match_rates(mated, np.array([np.finfo(float).min]))
        yield "rank-1 error", Estimate(1 - result.cmc[0].proportion, 1 - rank_one_rates)
        if result.at_fixed_fpir:
            thresholds = [result.sign * point.threshold for point in result.at_fixed_fpir]
            fnir, fpir = self._resample_curves(mated, scores.select_rows(~is_mated), thresholds)
            for point in result.at_fixed_fpir:
                replicates = _select_at_fixed_rate(fnir, fpir, point.fixed_fpir)
                name = f"FNIR at FPIR {format_fixed_rate(point.fixed_fpir)}"
                yield name, Estimate(point.fnir.proportion, replicates)

    def _resample_curves(
        self, mated: _Scores, non_mated: _Scores, reported_thresholds: Sequence[float]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the false negative and false positive rates, each as (increasing thresholds, replicates)."""
        upper_tail = select_log_spaced_thresholds(non_mated.values, THRESHOLD_COUNT)
        lower_tail = -select_log_spaced_thresholds(-mated.values, THRESHOLD_COUNT)
        thresholds = np.unique(np.concatenate([upper_tail, lower_tail, reported_thresholds]))
        thresholds = thresholds[thresholds > -np.inf]
        return (
            1 - self._resample_match_rates(mated, thresholds),
            self._resample_match_rates(non_mated, thresholds),
        )

    def _resample_match_rates(self, scores: _Scores, thresholds: FloatArray) -> FloatArray:
        """Return the weighted share of `scores` that reach each of `thresholds`, in each replicate."""
        size, bin_count = len(self._weights), len(thresholds) + 1
        bins = np.searchsorted(thresholds, scores.values, side="right")
        # Counting the scores by bin and pair of people first makes the cost independent of the images.
        counts = csr_array(
            (np.ones(len(bins)), (bins * size + scores.people, scores.others % size)),
            (bin_count * size, size),
        )
        totals = np.zeros((bin_count, REPLICATE_COUNT))
        for index in np.flatnonzero(np.bincount(bins)):
            products = counts[index * size : (index + 1) * size] @ self._weights
            totals[index] = np.einsum("pr,pr->r", products, self._weights)
        at_least = np.cumsum(totals[::-1], axis=0)[::-1]
        with np.errstate(invalid="ignore"):
            return np.asarray(at_least[1:] / at_least[0])

    def _index_people(self, identities: Sequence[str]) -> IndexArray:
        return np.array([self._person_indices[get_person_name(name)] for name in identities], np.int32)


def compare_systems(systems: Sequence[tuple[str, Mapping[str, Estimate]]]) -> list[Difference]:
    """Return the difference in each error rate that two systems share, for each pair of systems."""
    differences = []
    for (first, first_estimates), (second, second_estimates) in combinations(systems, 2):
        for metric, a in first_estimates.items():
            if not (b := second_estimates.get(metric)):
                continue
            replicates = (a.replicates - b.replicates).round(12)  # so that equal rates tie
            replicates = replicates[~np.isnan(replicates)]
            low, high = np.quantile(replicates, [0.025, 0.975]).tolist()
            tail_count = int(min(np.count_nonzero(replicates <= 0), np.count_nonzero(replicates >= 0)))
            p_value = min(2 * (tail_count + 1) / (len(replicates) + 1), 1.0)
            differences.append(Difference(first, second, metric, a.value - b.value, low, high, p_value))
    return differences


def _select_at_fixed_rate(
    false_negatives: FloatArray, false_positives: FloatArray, rate: float
) -> FloatArray:
    """Return each replicate's false negative rate at its lowest threshold with `rate` false positives."""
    rows = (false_positives <= rate).argmax(axis=0)
    return np.where(np.isnan(false_positives[0]), np.nan, _select_rows(false_negatives, rows))


def _select_rows(rates: FloatArray, rows: IndexArray) -> FloatArray:
    return np.asarray(rates[rows, np.arange(len(rows))])
