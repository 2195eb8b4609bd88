from pathlib import Path

import numpy as np
import pytest

from trainer.evaluation.comparisons import collect_trial_comparisons
from trainer.evaluation.error_rates import IdentificationCalculator, VerificationCalculator
from trainer.evaluation.trials import Comparison, Trial


def get_counts(rate):
    return rate.count, rate.total


def build_mated_trial(person, mated_score, non_mated_scores, **fields):
    path = Path(f"{person}.png")
    return Trial(
        path,
        f"m{person}",
        is_mated=True,
        best_mated=Comparison(mated_score, path, path),
        non_mated_scores=np.array(non_mated_scores, np.float32),
        enrolled_identities=tuple(f"other{index}" for index in range(len(non_mated_scores))),
        **fields,
    )


def build_verification(trials):
    return VerificationCalculator(collect_trial_comparisons(trials))


# Mated scores 2 3 3 5, and non-mated scores 1 1 1 2 2 2 3 4.
TIED_TRIALS = [
    build_mated_trial(0, 2, [1, 2]),
    build_mated_trial(1, 3, [1, 3]),
    build_mated_trial(2, 3, [2, 4]),
    build_mated_trial(3, 5, [1, 2]),
]


def test_score_equal_to_threshold_matches():
    rates = build_verification(TIED_TRIALS).compute_rates(3)
    assert (get_counts(rates.fmr), get_counts(rates.fnmr)) == ((2, 8), (1, 4))


def test_det_curve_never_splits_tied_scores():
    points = build_verification(TIED_TRIALS).compute_det()
    assert [(point.fmr.count, point.fnmr.count) for point in points] == [(5, 0), (2, 1), (1, 3), (0, 3)]


def test_fnir_includes_failures_to_acquire_and_misidentifications():
    trials = [
        build_mated_trial(0, 9, [], rank=1, search_score=3.0),
        build_mated_trial(1, 9, [], rank=1, search_score=2.9),
        build_mated_trial(2, 9, [], rank=2, search_score=4.0),
        Trial(Path("rejected.png"), "m3", is_mated=True),
        Trial(Path("a.png"), "impostor", is_mated=False, search_score=3.5),
        Trial(Path("b.png"), "impostor", is_mated=False, search_score=1.0),
    ]
    rates = IdentificationCalculator(trials).compute_rates(1e-3)
    assert get_counts(rates.fnir) == (3, 4)
    assert get_counts(rates.misidentification_rate) == (1, 4)
    assert get_counts(rates.fpir) == (1, 2)


def test_repeated_images_do_not_narrow_confidence_interval():
    once, three_times = (
        build_verification(TIED_TRIALS * repeat_count).compute_rates(0).fnmr for repeat_count in (1, 3)
    )
    assert (get_counts(three_times), three_times.upper_bound) == ((0, 12), once.upper_bound)


def test_fnmr_excludes_failures_and_gfrr_includes_them():
    # The non-mated scores are 0 to 39, so an FMR of 10% accepts 36 and above.
    trials = [
        build_mated_trial(person, score, range(10 * person, 10 * person + 10))
        for person, score in enumerate([50, 36, 35, 20])
    ]
    trials.append(Trial(Path("rejected.png"), "m4", is_mated=True))
    _, point = build_verification(trials).compute_operating_points()  # 1% would be under 3 false matches
    assert (point.fixed_fmr, point.threshold) == (0.1, pytest.approx(35))
    assert list(map(get_counts, [point.fmr, point.fnmr, point.gfrr])) == [(4, 40), (2, 4), (3, 5)]


def test_fixed_fpir_takes_its_threshold_from_non_mated_searches():
    trials = [Trial(Path(f"{score}.png"), f"i{score}", False, search_score=score) for score in range(30)]
    trials += [
        build_mated_trial(person, 0, [], rank=rank, search_score=score)
        for person, (rank, score) in enumerate([(1, 27), (1, 26), (2, 40), (1, 40)])
    ]
    (point,) = IdentificationCalculator(trials).compute_operating_points()
    assert (point.fixed_fpir, get_counts(point.fpir), get_counts(point.fnir)) == (0.1, (3, 30), (2, 4))
