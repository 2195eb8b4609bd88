"""The score scale: a score is -log10(FMR), so 1 in 10**s non-mated comparisons reaches a score of s."""

import math
from itertools import pairwise

import numpy as np
from msgspec import Struct, field

from device.domain.errors import EarisError
from device.recognition.arrays import FloatArray


class CalibrationCurve(Struct, frozen=True, forbid_unknown_fields=True):
    """Maps a stage's raw output to a score: piecewise linear, extrapolated along the last segment."""

    raw: tuple[float, ...]
    scores: tuple[float, ...]

    def __post_init__(self) -> None:
        knots = f"raw={self.raw}, scores={self.scores}"
        if len(self.raw) != len(self.scores) or len(self.raw) < 2:
            raise ValueError(f"a calibration curve needs at least 2 knots, each with a score: {knots}")
        if not all(-math.inf < a < b < math.inf for a, b in [*pairwise(self.raw), *pairwise(self.scores)]):
            raise ValueError(f"calibration knots must be finite and strictly increasing: {knots}")

    def __call__(self, raw: FloatArray) -> FloatArray:
        """Return the score of each raw output. NaN and infinite outputs score 0."""
        slope = (self.scores[-1] - self.scores[-2]) / (self.raw[-1] - self.raw[-2])
        scores = np.interp(raw, self.raw, self.scores) + slope * np.maximum(raw - self.raw[-1], 0)
        return np.asarray(np.where(np.isfinite(raw), scores, 0.0))


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """A model's non-mated score distribution, and the limits between its two stages.

    Each `field(name=)` is the key in the model's manifest, which is a file format.
    """

    target_fpir: float = field(name="stranger_rate")  # the config may override it
    distance_curve: CalibrationCurve = field(name="distance")
    svm_curve: CalibrationCurve | None = field(name="svm")  # None: there is no pair SVM
    # A distance score below reject_threshold is rejected without the SVM, and one that exceeds the
    # decision threshold by accept_margin is accepted without it. None: every accept needs the SVM.
    reject_threshold: float = field(name="clear_no")
    accept_margin: float | None = field(name="clear_yes")
    max_svm_candidates: int = field(name="candidates")  # templates per probe
    max_measured_score: float = field(name="measured_to")  # higher scores are extrapolated
    basis: str  # describes the calibration data
    # A 1:N search also rejects, without the SVM, a distance score this far below the decision threshold.
    svm_score_range: float | None = field(name="reach", default=None)

    def __post_init__(self) -> None:
        if not 0 < self.target_fpir < 1 or self.max_svm_candidates < 0:
            raise ValueError(
                "stranger_rate must be between 0 and 1, and candidates at least 0: "
                f"stranger_rate={self.target_fpir}, candidates={self.max_svm_candidates}"
            )


def compute_threshold(target_fpir: float, comparison_count: int) -> float:
    """Return log10(comparison_count / target_fpir), the threshold that bounds FPIR by the union bound."""
    if not 0 < target_fpir < 1:
        raise EarisError(f"stranger_rate must be between 0 and 1, not {target_fpir}")
    return math.log10(max(comparison_count, 1) / target_fpir)
