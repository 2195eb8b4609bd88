import numpy as np
import pytest
from msgspec.structs import replace

from device.recognition.calibration import Calibration, CalibrationCurve
from trainer.calibration.safety_margin import SafetyMargin, apply_safety_margin
from trainer.recipes import RECIPES

# The last segment is the extrapolated one: each decade of FMR is 10 raw units wide.
CURVE = CalibrationCurve(raw=(0, 10, 20, 30), scores=(0, 1, 2, 3))
DISTANCE_ONLY = Calibration(
    target_fpir=1e-3,
    distance_curve=CURVE,
    svm_curve=None,
    reject_threshold=1.0,
    accept_margin=1.5,
    max_svm_candidates=2,
    max_measured_score=2.0,
    basis="3,000 comparisons between 18 people",
)
WITH_SVM = replace(DISTANCE_ONLY, svm_curve=CURVE)
RECIPE_MARGINS = list(dict.fromkeys(recipe.safety_margin for recipe in RECIPES))


def test_default_margin_changes_nothing():
    assert apply_safety_margin(WITH_SVM, SafetyMargin(), 18) == WITH_SVM


def test_camera_margin_shifts_knots_by_square_root_weights():
    tightened = apply_safety_margin(WITH_SVM, SafetyMargin(camera_margin=0.5), 18)
    # Half a decade is 5 raw units, weighted by sqrt(0), sqrt(1/2), sqrt(1) and 1.
    assert tightened.svm_curve.raw == pytest.approx((0, 13.535534, 25, 35))
    assert tightened.svm_curve(np.array([30.0, 80.0])) == pytest.approx([2.5, 7.5])
    assert tightened.accept_margin == 2.0


def test_margin_applies_to_deciding_stage_only():
    margin = SafetyMargin(camera_margin=0.5)
    with_svm, distance_only = (apply_safety_margin(each, margin, 18) for each in (WITH_SVM, DISTANCE_ONLY))
    assert with_svm.distance_curve == CURVE
    assert (distance_only.distance_curve, distance_only.svm_curve) == (with_svm.svm_curve, None)


@pytest.mark.parametrize(("min_measured_score", "expected_shift"), [(1.0, 0.5), (2.0, 0.5), (2.25, 0.75)])
def test_shortfall_of_measured_score_adds_to_camera_margin(min_measured_score, expected_shift):
    margin = SafetyMargin(camera_margin=0.5, min_measured_score=min_measured_score)
    tightened = apply_safety_margin(WITH_SVM, margin, 18)
    assert tightened.svm_curve(np.array([30.0])) == pytest.approx(3 - expected_shift)
    assert tightened.accept_margin == 1.5 + expected_shift


def test_disabled_accept_margin_stays_disabled():
    calibration = replace(WITH_SVM, accept_margin=None)
    assert apply_safety_margin(calibration, SafetyMargin(camera_margin=1), 18).accept_margin is None


# The last decade grows by (4 * 10 + 5) / pair_count, with 1, 1, 10 and 45 pairs.
@pytest.mark.parametrize(("person_count", "expected_knot"), [(1, 75), (2, 75), (5, 34.5), (10, 31)])
def test_tail_stretch_falls_with_number_of_person_pairs(person_count, expected_knot):
    tightened = apply_safety_margin(DISTANCE_ONLY, SafetyMargin(tail_stretch=4, tail_offset=5), person_count)
    assert tightened.distance_curve == CalibrationCurve((0, 10, 20, expected_knot), CURVE.scores)


def test_score_cap_takes_lower_of_both_curves():
    cap = CalibrationCurve(raw=(0, 25, 30), scores=(0, 1, 2))  # raw = 20 + 5 * score; CURVE crosses it at 4
    tightened = apply_safety_margin(WITH_SVM, SafetyMargin(score_cap=cap), 18)
    assert tightened.svm_curve == CalibrationCurve((0, 25, 30, 35, 40, 50, 60, 70, 80, 90), tuple(range(10)))


def test_distance_cap_leaves_the_svm_curve_unchanged():
    cap = CalibrationCurve(raw=(0, 20), scores=(0, 1))
    tightened = apply_safety_margin(WITH_SVM, SafetyMargin(distance_cap=cap), 18)
    assert tightened.distance_curve(np.array([60.0])) == pytest.approx(3)
    assert tightened.svm_curve == WITH_SVM.svm_curve


def test_generated_people_make_every_accept_need_the_svm():
    tightened = apply_safety_margin(WITH_SVM, SafetyMargin(), 18, generated_count=16)
    assert (tightened.accept_margin, tightened.max_measured_score) == (None, 0)
    assert f"{WITH_SVM.basis}. 16 of them are generated" in tightened.basis


def generate_curve(rng):
    """Return a random curve whose scale ranges from below the recipes' score caps to above them."""
    knot_count = rng.integers(2, 18)
    raw = (np.cumsum(rng.uniform(0.1, 1, knot_count)) - 1) * 10 ** rng.uniform(-2.5, 0)
    scores = np.cumsum([0, *rng.uniform(0.05, 0.3, knot_count - 2), 1])
    return CalibrationCurve(tuple(raw.tolist()), tuple(scores.tolist()))


@pytest.mark.parametrize("margin", RECIPE_MARGINS)
@pytest.mark.parametrize("generated_count", [0, 3])
def test_margin_never_raises_score(margin, generated_count):
    max_score = 8 if margin.score_cap else np.inf  # the expected failure below covers higher scores
    rng = np.random.default_rng(0)
    for _ in range(200):
        curve = generate_curve(rng)
        calibration = replace(WITH_SVM, svm_curve=curve, max_measured_score=rng.uniform(0, 3))
        raw = np.linspace(curve.raw[0] - 0.1, curve.raw[-1] + 30 * (curve.raw[-1] - curve.raw[-2]), 1000)

        tightened = apply_safety_margin(calibration, margin, int(rng.integers(4, 50)), generated_count)

        assert (np.minimum(tightened.svm_curve(raw), max_score) <= curve(raw) + 1e-9).all()
        assert tightened.accept_margin is None or tightened.accept_margin >= calibration.accept_margin


def test_score_cap_that_crosses_curve_beyond_last_knot_does_not_raise_score():
    cap = CalibrationCurve(raw=(0, 55, 60), scores=(0, 1, 2))  # raw = 50 + 5 * score; CURVE crosses it at 10
    tightened = apply_safety_margin(WITH_SVM, SafetyMargin(score_cap=cap), 18)
    assert tightened.svm_curve(np.array([90.0, 100.0, 120.0])) == pytest.approx([8, 9, 11])
