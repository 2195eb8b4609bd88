"""The rule for the pupil's time course, as a pure function."""

import math
import random
from collections import Counter

import pytest

from device.readers.camera.reflex import PupilMeasurement, Verdict, evaluate_reflex
from trainer.synthetic.pupils import LivePupil, create_shrinking_pupil, create_swapped_pupil, get_fixed_size

FRAME_RATES = [10, 15, 20, 30, 60]
NOISE = 0.002  # the standard deviation of a measured size, as a fraction
TRIAL_COUNT = 20


def run_trial(pupil, frame_rate, rng, blink=(0, 0)):
    """Return the first decision, with a random phase of the frames and of the hippus."""
    light_time, measurements = rng.uniform(10, 20), []
    phase, is_lit = rng.random(), False
    for time in ((index + phase) / frame_rate - 0.5 for index in range(3 * frame_rate)):
        if time >= 0 and not is_lit:  # gives the model the exact time of the light
            pupil(light_time, False)
            pupil(light_time, is_lit := True)
        size = 0.4 * pupil(light_time + time, is_lit) * rng.gauss(1, NOISE)
        if not blink[0] <= time < blink[1]:
            measurements.append(PupilMeasurement(time, size))
        if is_lit and (verdict := evaluate_reflex(measurements, time)) is not Verdict.PENDING:
            return verdict
    return Verdict.PENDING


def count_verdicts(create_pupil, frame_rate, blink=(0, 0)):
    rng = random.Random(0)
    return Counter(run_trial(create_pupil(rng), frame_rate, rng, blink) for _ in range(TRIAL_COUNT))


def create_curve(get_size):
    """Return a `PupilModel` whose size is `get_size` of the seconds since the light came on."""
    light_time = math.inf

    def get_model_size(time, is_lit):
        nonlocal light_time
        light_time = min(light_time, time) if is_lit else math.inf
        return get_size(time - light_time)

    return get_model_size


def create_ramp(latency_seconds, duration_seconds, constriction):
    return create_curve(
        lambda time: 1 - constriction * min(max((time - latency_seconds) / duration_seconds, 0), 1)
    )


@pytest.mark.parametrize("frame_rate", FRAME_RATES)
@pytest.mark.parametrize("constriction", [0.08, 0.2, 0.35])
@pytest.mark.parametrize("latency_seconds", [0.2, 0.3, 0.45])
def test_live_pupil_passes(latency_seconds, constriction, frame_rate):
    verdicts = count_verdicts(lambda _: LivePupil(latency_seconds, constriction), frame_rate)
    assert verdicts[Verdict.PASSED] >= TRIAL_COUNT - 1, verdicts


@pytest.mark.parametrize("latency_seconds", [0.2, 0.3, 0.45])
def test_live_pupil_passes_at_five_frames_a_second(latency_seconds):
    verdicts = count_verdicts(lambda _: LivePupil(latency_seconds), 5)
    assert verdicts[Verdict.PASSED] >= TRIAL_COUNT - 1, verdicts


@pytest.mark.parametrize("frame_rate", [10, 20, 60])
@pytest.mark.parametrize("constriction", [0.08, 0.3])
@pytest.mark.parametrize("latency_seconds", [0.2, 0.45])
def test_linear_constriction_passes(latency_seconds, constriction, frame_rate):
    """The rule must not depend on the shape of `LivePupil`'s curve."""
    verdicts = count_verdicts(lambda _: create_ramp(latency_seconds, 0.5, constriction), frame_rate)
    assert verdicts[Verdict.PASSED] >= TRIAL_COUNT - 1, verdicts


@pytest.mark.parametrize("frame_rate", [10, 20, 60])
@pytest.mark.parametrize("constriction", [0.2, 0.3])
def test_live_pupil_passes_with_a_blink_at_any_time(constriction, frame_rate):
    """A blink can hide most of a weaker reflex, which then resembles a swap of photographs."""
    verdicts = {
        start: count_verdicts(lambda _: LivePupil(0.25, constriction), frame_rate, (start, start + 0.25))
        for start in (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
    }
    pass_counts = {start: each[Verdict.PASSED] for start, each in verdicts.items()}
    assert min(pass_counts.values()) >= TRIAL_COUNT - 1, pass_counts


@pytest.mark.parametrize(("final_sharpness", "expected"), [(0.9, Verdict.PASSED), (0.4, Verdict.INTERRUPTED)])
def test_constriction_counts_only_at_the_focus_of_the_baseline(final_sharpness, expected):
    fractions = {index / 20: min(max(index / 20 - 0.25, 0) / 0.4, 1) for index in range(-8, 20)}
    measurements = [
        PupilMeasurement(time, 1 - 0.07 * fraction, 1 - (1 - final_sharpness) * fraction)
        for time, fraction in fractions.items()
    ]
    assert evaluate_reflex(measurements, measurements[-1].time) is expected


@pytest.mark.parametrize(("speed", "expected"), [(0.07, Verdict.FAILED), (0.14, Verdict.PASSED)])
def test_constriction_as_slow_as_hippus_fails(speed, expected):
    assert count_verdicts(lambda _: create_ramp(0.25, 1, speed), 20)[expected] >= TRIAL_COUNT - 1


@pytest.mark.parametrize("frame_rate", [10, 30])
@pytest.mark.parametrize("attack", ["still", "swap"])
def test_noise_does_not_pass_for_a_reflex(attack, frame_rate):
    def create_noisy_pupil(rng):
        pupil = ATTACKS[attack](rng)
        return lambda time, is_lit: pupil(time, is_lit) * rng.gauss(1, 0.01)

    assert count_verdicts(create_noisy_pupil, frame_rate) == {Verdict.FAILED: TRIAL_COUNT}


ATTACKS = {
    "still": lambda rng: get_fixed_size,
    "swap": lambda rng: create_swapped_pupil(rng.uniform(0.1, 0.7), rng.uniform(0.04, 0.3)),
    "shrinking loop": lambda rng: create_shrinking_pupil(rng.uniform(1, 4), rng.random()),
    "late response": lambda rng: LivePupil(rng.uniform(0.7, 1.2)),
    "dilation": lambda rng: LivePupil(constriction=-0.2),
    "hippus": lambda rng: LivePupil(constriction=0),
}


@pytest.mark.parametrize("frame_rate", [5, *FRAME_RATES])
@pytest.mark.parametrize("attack", ATTACKS)
def test_pupil_without_a_reflex_fails(attack, frame_rate):
    assert count_verdicts(ATTACKS[attack], frame_rate) == {Verdict.FAILED: TRIAL_COUNT}


@pytest.mark.parametrize(("frame_rate", "max_latency"), [(10, 0.01), (15, 0.03), (20, 0.08), (60, 0.08)])
def test_early_response_fails(frame_rate, max_latency):
    """An onset is known only to within the interval between two frames."""
    verdicts = count_verdicts(lambda rng: create_ramp(rng.uniform(0, max_latency), 0.5, 0.2), frame_rate)
    assert verdicts == {Verdict.FAILED: TRIAL_COUNT}


@pytest.mark.parametrize("frame_rate", [5, *FRAME_RATES])
def test_swap_with_one_blended_frame_fails(frame_rate):
    verdicts = count_verdicts(
        lambda rng: create_ramp(rng.uniform(0.2, 0.5), 1 / frame_rate, rng.uniform(0.04, 0.3)), frame_rate
    )
    assert verdicts == {Verdict.FAILED: TRIAL_COUNT}


@pytest.mark.parametrize("frame_rate", [10, 20, 60])
@pytest.mark.parametrize("blink", [(0.2, 0.4), (0.25, 0.55), (0.05, 0.35)], ids=str)
def test_swap_behind_a_blink_fails(blink, frame_rate):
    verdicts = count_verdicts(
        lambda rng: create_swapped_pupil(0.3, rng.uniform(0.04, 0.3)), frame_rate, blink
    )
    assert verdicts == {Verdict.FAILED: TRIAL_COUNT}


@pytest.mark.parametrize("frame_rate", [10, 20, 60])
@pytest.mark.parametrize("size", [math.nan, math.inf])
@pytest.mark.parametrize(
    "interval", [(-math.inf, math.inf), (-math.inf, 0), (0, math.inf), (0.3, 0.45)], ids=str
)
def test_non_finite_sizes_do_not_pass(interval, size, frame_rate):
    verdicts = count_verdicts(
        lambda _: create_curve(lambda time: size if interval[0] <= time < interval[1] else 1), frame_rate
    )
    assert verdicts.keys() <= {Verdict.FAILED, Verdict.INTERRUPTED}


@pytest.mark.parametrize("blink", [(-1, 0.1), (0.1, 0.8), (0.2, 9)], ids=["no baseline", "long gap", "lost"])
def test_missing_measurements_are_an_interruption(blink):
    assert count_verdicts(lambda _: LivePupil(), 20, blink) == {Verdict.INTERRUPTED: TRIAL_COUNT}


def test_no_measurements_are_an_interruption():
    assert evaluate_reflex([], 0.1) is Verdict.INTERRUPTED
