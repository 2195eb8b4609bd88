"""Making a measured calibration stricter, for what the calibration data cannot show."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from device.recognition.calibration import Calibration, CalibrationCurve
from trainer.calibration.curves import MIN_TAIL_COUNT


class SafetyMargin(NamedTuple):
    """A recipe's margins. Each applies to the curve of the deciding stage; the defaults change nothing."""

    # Score added for cameras other than the measured one, plus any shortfall of max_measured_score.
    camera_margin: float = 0.0
    min_measured_score: float = 0.0
    # A few people may all be dissimilar by chance. So the raw width of each extrapolated decade of FMR
    # grows by (tail_stretch * width + tail_offset) / the number of pairs of people.
    tail_stretch: float = 0.0
    tail_offset: float = 0.0
    # The highest non-mated outputs of an SVM that give its tail's scale. More of them vary less between
    # datasets, and are less often those of one similar pair of people.
    tail_scale_count: int = MIN_TAIL_COUNT
    # No raw output scores higher than on this curve. The second is for a distance stage before an SVM.
    score_cap: CalibrationCurve | None = None
    distance_cap: CalibrationCurve | None = None


def apply_safety_margin(
    calibration: Calibration, margin: SafetyMargin, person_count: int, generated_count: int = 0
) -> Calibration:
    """Tighten a calibration measured on `person_count` people, `generated_count` of them generated."""
    curve = calibration.svm_curve or calibration.distance_curve
    score_shift = margin.camera_margin + max(margin.min_measured_score - calibration.max_measured_score, 0)
    curve = _shift_curve(curve, score_shift)
    curve = _stretch_tail(curve, margin, max(math.comb(person_count, 2), 1))
    if margin.score_cap:
        curve = _cap_scores(curve, margin.score_cap)
    if margin.distance_cap:
        calibration = replace(
            calibration, distance_curve=_cap_scores(calibration.distance_curve, margin.distance_cap)
        )
    if calibration.accept_margin is not None:
        calibration = replace(calibration, accept_margin=calibration.accept_margin + score_shift)
    if generated_count:
        basis = (
            f"a fixed floor and {calibration.basis}. {generated_count} of them are generated, "
            "as the dataset is too small to measure an FPIR"
        )
        calibration = replace(calibration, accept_margin=None, max_measured_score=0.0, basis=basis)
    if calibration.svm_curve:
        return replace(calibration, svm_curve=curve)
    return replace(calibration, distance_curve=curve)


def _shift_curve(curve: CalibrationCurve, score_shift: float) -> CalibrationCurve:
    """Lower high scores by `score_shift`. The first knot is fixed, so that low scores keep their order."""
    raw = np.array(curve.raw)
    weights = np.append(np.sqrt(np.linspace(0, 1, len(raw) - 1)), 1)
    return replace(curve, raw=tuple((raw + score_shift * (raw[-1] - raw[-2]) * weights).tolist()))


def _stretch_tail(curve: CalibrationCurve, margin: SafetyMargin, pair_count: int) -> CalibrationCurve:
    *measured, extrapolated = curve.raw
    growth = (margin.tail_stretch * (extrapolated - measured[-1]) + margin.tail_offset) / pair_count
    return replace(curve, raw=(*measured, extrapolated + growth))


def _cap_scores(curve: CalibrationCurve, cap: CalibrationCurve) -> CalibrationCurve:
    """Return a curve that scores no raw output higher than either `curve` or `cap` does."""
    scores = np.union1d(curve.scores, np.arange(1, 9))
    scores = np.append(scores[scores >= curve.scores[0]], scores[-1] + 1)
    raw_by_curve = np.array([CalibrationCurve(each.scores, each.raw)(scores) for each in (curve, cap)])
    raw = raw_by_curve.max(axis=0)
    # The last segment is extrapolated, so it takes the wider decade: the two curves may cross beyond it.
    raw[-1] = raw[-2] + np.diff(raw_by_curve)[:, -1].max()
    return CalibrationCurve(tuple(raw.tolist()), tuple(scores.tolist()))
