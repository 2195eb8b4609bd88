import numpy as np
import pytest
from scipy.stats import binomtest

from trainer.evaluation.metrics import compute_rank, estimate_rate, find_eer_threshold


@pytest.mark.parametrize(
    ("mated_scores", "non_mated_scores", "expected"),
    [
        ([2, 3, 3, 5], [1, 1, 1, 2, 2, 2, 3, 4], 3),
        ([5, 6], [1, 2], 5),
        ([1, 2], [5, 6], 5),
        ([-np.inf, 7], [1, 8], 7),
    ],
    ids=["ties", "separated", "inverted", "failure to acquire"],
)
def test_eer_threshold(mated_scores, non_mated_scores, expected):
    assert find_eer_threshold(np.array(mated_scores, float), np.array(non_mated_scores, float)) == expected


def test_tie_ranks_mated_identity_last():
    ranks = [compute_rank(0, np.array([score, 1, 3, 3]), np.zeros(4)) for score in (4, 3, 2, 1)]
    assert ranks == [1, 3, 3, 4]


def test_tie_breakers_order_only_equal_scores():
    scores, tie_breakers = np.array([1, 1, -np.inf, -np.inf]), np.array([2, 3, 9, 8])
    assert [compute_rank(index, scores, tie_breakers) for index in range(4)] == [2, 1, 3, 4]


@pytest.mark.parametrize("count", [0, 7, 50])
def test_one_trial_per_person_gives_wilson_interval(count):
    rate = estimate_rate(np.arange(50) < count, np.ones(50))
    expected = binomtest(count, 50).proportion_ci(method="wilson")
    assert (rate.lower_bound, rate.upper_bound) == pytest.approx(expected)


def test_fully_correlated_trials_count_once_per_person():
    rate = estimate_rate(10 * (np.arange(50) < 7), np.full(50, 10))
    expected = binomtest(7, 50).proportion_ci(method="wilson")
    assert (rate.count, rate.total) == (70, 500)
    assert (rate.lower_bound, rate.upper_bound) == pytest.approx(expected)
