"""Fitting the curve from a stage's raw output to its score, -log10(FMR)."""

import math

import numpy as np

from device.domain.errors import DatasetError
from device.recognition.arrays import FloatArray
from device.recognition.calibration import CalibrationCurve

# These were set by hand. docs/performance.md compares the resulting FMR with the measured one.
MIN_TAIL_COUNT = 30  # the FMR is empirical while this many comparisons reach an output, then extrapolated
DESIGN_EFFECT = 2.0  # inflates a count's variance: comparisons that share an image are not independent
KNOT_COUNT = 16


def compute_max_measured_score(comparison_count: int) -> float:
    """Return the highest score that `comparison_count` non-mated comparisons can measure."""
    return max(math.log10(comparison_count / MIN_TAIL_COUNT), 0.0)


def fit_curve(raw: FloatArray, comparison_count: int, scale_count: int = MIN_TAIL_COUNT) -> CalibrationCurve:
    """Fit to `raw`: the outputs of those of `comparison_count` non-mated comparisons that reached this stage.

    Beyond the data the tail is exponential, which decays more slowly than a Gaussian. Its scale is that
    of the `scale_count` highest outputs. Each FMR and the scale are raised by one standard error.
    """
    descending = np.sort(raw[np.isfinite(raw)].astype(float))[::-1]
    tail_count, scale_count = (min(count, len(descending) // 2) for count in (MIN_TAIL_COUNT, scale_count))
    if tail_count < 2 or descending[0] == descending[tail_count]:
        raise DatasetError(
            f"too few distinct non-mated scores to set a threshold ({len(np.unique(descending))} "
            f"in {len(descending)} comparisons); add more people"
        )
    knot_ranks = np.geomspace(len(descending), tail_count, KNOT_COUNT).round().astype(int)
    knots = np.unique(descending[knot_ranks - 1])
    false_match_counts = np.searchsorted(-descending, -knots, side="right")
    scores = np.log10(
        (comparison_count + _compute_standard_error(comparison_count))
        / (false_match_counts + _compute_standard_error(false_match_counts))
    )
    mean_excess = np.mean(descending[:scale_count] - descending[scale_count])
    tail_scale = mean_excess * (1 + _compute_standard_error(scale_count) / scale_count)
    decade_width = math.log(10) * float(tail_scale)
    return CalibrationCurve(
        (*knots.tolist(), float(knots[-1]) + decade_width), (*scores.tolist(), float(scores[-1]) + 1)
    )


def _compute_standard_error(count: FloatArray | int) -> FloatArray:
    return np.asarray(np.sqrt(DESIGN_EFFECT * count))
