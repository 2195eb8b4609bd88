import numpy as np
import pytest

from device.domain.errors import EarisError
from device.recognition.calibration import CalibrationCurve, compute_threshold


def test_curve_interpolates_knots_and_extrapolates_upwards():
    curve = CalibrationCurve(raw=(0.0, 10.0, 12.0), scores=(0.0, 2.0, 3.0))
    assert curve(np.array([-5, 5, 12, 16.0])).tolist() == [0, 1, 3, 5]


def test_non_finite_output_scores_zero():
    assert CalibrationCurve((0.0, 1.0), (1.0, 2.0))(np.array([np.nan, np.inf, -np.inf])).tolist() == [0, 0, 0]


@pytest.mark.parametrize("raw", [(1.0, 1.0), (2.0, 1.0), (0.0, np.nan), (0.0, np.inf), (0.0,)])
def test_knots_must_be_finite_and_strictly_increasing(raw):
    with pytest.raises(ValueError, match="knots"):
        CalibrationCurve(raw, (0.0, 1.0))


def test_threshold_increases_with_comparison_count():
    thresholds = [compute_threshold(1e-4, comparison_count) for comparison_count in (1, 10, 1000)]
    assert thresholds == pytest.approx([4, 5, 7])


@pytest.mark.parametrize("target_fpir", [0, 1, -0.1, np.nan])
def test_target_fpir_must_be_a_probability(target_fpir):
    with pytest.raises(EarisError, match="between 0 and 1"):
        compute_threshold(target_fpir, 1)
