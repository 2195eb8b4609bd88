import numpy as np
import pytest
from scipy import stats

from device.domain.errors import DatasetError
from trainer.calibration.curves import fit_curve


@pytest.mark.parametrize("distribution", [stats.norm(), stats.gumbel_r(), stats.expon()])
def test_curve_is_accurate_where_measured_and_conservative_where_extrapolated(distribution):
    curves = [fit_curve(distribution.rvs(20_000, random_state=seed), 20_000) for seed in range(20)]

    measured, extrapolated = np.array([curve(distribution.isf([1e-2, 1e-6])) for curve in curves]).T

    assert measured == pytest.approx(2, abs=0.15)
    assert np.mean(extrapolated <= 6) >= 0.8
    assert extrapolated.max() < 6.7


def test_fmr_includes_comparisons_rejected_by_earlier_stage():
    raw = np.random.default_rng(0).normal(size=1000)
    assert fit_curve(raw, 100_000)(np.array([0.0])) == pytest.approx(np.log10(200), abs=0.05)


def test_constant_scores_are_rejected():
    with pytest.raises(DatasetError, match=r"\(1 in 500 comparisons\); add more people"):
        fit_curve(np.ones(500), 500)
