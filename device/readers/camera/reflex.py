"""Deciding from the pupil's size over time whether it shows a reflex to one light pulse.

The limits come from the physiology of the pupillary light reflex and from the measurement's noise, not from
a model of its curve. Times are seconds since the light came on. Constrictions are fractions of the size.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import accumulate, combinations, groupby, pairwise
from typing import NamedTuple

BASELINE_SECONDS = 0.5  # at most, before the light
MIN_LATENCY_SECONDS, MAX_LATENCY_SECONDS = 0.18, 0.56  # a gradual onset is measured up to 0.1 s late
ONSET_TIMEOUT_SECONDS, RESPONSE_TIMEOUT_SECONDS = 0.75, 1.3
MAX_GAP_SECONDS = 0.5  # a blink
STEP_SECONDS = 0.05  # the frames of a faster camera are pooled

MAX_EARLY_CONSTRICTION = 0.025  # the light itself moves the measured boundaries by up to 2%
MIN_CONSTRICTION = 0.04
# A step counts for at most this fraction of it. So it takes three, and a swap of photographs gives two.
MAX_STEP_FRACTION = 0.35
MIN_SIGNAL_TO_NOISE = 10  # raises MIN_CONSTRICTION in a noisy video; the usual noise is 0.002
MAX_SHARPNESS_RATIO = 1.35  # to the baseline's; during a real reflex it stays within 1.15

# Per second. In two real recordings a reflex reaches 0.9, and spontaneous changes (hippus) seldom exceed 0.1.
MIN_CONSTRICTION_SPEED, MAX_CONSTRICTION_SPEED, MAX_DILATION_SPEED = 0.1, 2.0, 0.3
MAX_SPEED_RATIO = 4  # of the fastest step to the second fastest

_SECOND_DIFFERENCE_MEDIAN = 0.6745 * math.sqrt(6)  # of its magnitude, for Gaussian noise of unit deviation


class PupilMeasurement(NamedTuple):
    time: float
    size: float
    sharpness: float = 1.0  # of the pupil's edge


class Verdict(Enum):
    PENDING = auto()
    PASSED = auto()
    FAILED = auto()
    INTERRUPTED = auto()


class _Step(NamedTuple):
    end_time: float
    seconds: float
    constriction: float

    @property
    def speed(self) -> float:
        return self.constriction / max(self.seconds, STEP_SECONDS)


def evaluate_reflex(measurements: Iterable[PupilMeasurement], now: float) -> Verdict:
    """Require a baseline, a latency and then a gradual constriction. `now` is the last frame's time."""
    series = _pool_measurements(_select_comparable(measurements))
    baseline = [each for each in series if each.time < MIN_LATENCY_SECONDS]
    unlit = [each for each in baseline if each.time < 0]
    if len(unlit) < 2 or now - series[-1].time > MAX_GAP_SECONDS:
        return Verdict.INTERRUPTED
    if now < MIN_LATENCY_SECONDS:
        return Verdict.PENDING
    trend, unit = _estimate_trend(baseline), unlit[-1].size

    def create_step(first: PupilMeasurement, second: PupilMeasurement) -> _Step:
        seconds = second.time - first.time
        return _Step(second.time, seconds, (first.size - second.size + trend * seconds) / unit)

    if not create_step(unlit[-1], baseline[-1]).constriction <= MAX_EARLY_CONSTRICTION:
        return Verdict.FAILED
    steps = (create_step(*pair) for pair in pairwise(series[len(baseline) - 1 :]))
    return _evaluate_steps(
        steps, max(MIN_CONSTRICTION, MIN_SIGNAL_TO_NOISE * _estimate_noise(baseline) / unit)
    )


def _evaluate_steps(steps: Iterable[_Step], min_constriction: float) -> Verdict:
    """Find the constriction by a cumulative sum (CUSUM), which restarts at a dilation or a jump."""
    max_step = MAX_STEP_FRACTION * min_constriction
    total, run = 0.0, list[_Step]()
    for step in steps:
        if step.seconds > MAX_GAP_SECONDS:
            return Verdict.INTERRUPTED
        total += min(step.constriction, max_step)
        run.append(step)
        if not (total > 0 and step.speed <= MAX_CONSTRICTION_SPEED):
            total, run = 0.0, []
        if step.end_time > (ONSET_TIMEOUT_SECONDS if total < max_step else RESPONSE_TIMEOUT_SECONDS):
            return Verdict.FAILED
        if total >= min_constriction:
            return Verdict.PASSED if _is_physiological(run, max_step) else Verdict.FAILED
    return Verdict.PENDING


def _is_physiological(run: Sequence[_Step], clear_constriction: float) -> bool:
    """Check the speed from the first clear constriction on, and the onset to which that extrapolates."""
    totals = list(accumulate(step.constriction for step in run))
    index = next(index for index, total in enumerate(totals) if total >= clear_constriction)
    mean_speed = sum(step.constriction for step in run[index:]) / sum(step.seconds for step in run[index:])
    *_, second_speed, top_speed = sorted(step.speed for step in run)
    onset_time = run[index].end_time - totals[index] / top_speed
    # A slow camera or a blink can make the estimate early, by up to the interval between two frames.
    min_latency = MIN_LATENCY_SECONDS - max(run[index].seconds - STEP_SECONDS / 2, 0)
    return (
        mean_speed >= MIN_CONSTRICTION_SPEED
        and top_speed <= MAX_SPEED_RATIO * second_speed
        and min_latency <= onset_time <= MAX_LATENCY_SECONDS
    )


def _select_comparable(measurements: Iterable[PupilMeasurement]) -> list[PupilMeasurement]:
    """Keep those of the baseline's focus, as defocusing a photograph can change its pupil's size by 5%."""
    valid = [each for each in measurements if each.time >= -BASELINE_SECONDS and 0 < each.size < math.inf]
    sharpness = statistics.median([each.sharpness for each in valid if each.time < 0] or [math.nan])
    return [
        each
        for each in valid
        if sharpness / MAX_SHARPNESS_RATIO <= each.sharpness <= sharpness * MAX_SHARPNESS_RATIO
    ]


def _pool_measurements(measurements: Iterable[PupilMeasurement]) -> list[PupilMeasurement]:
    """Keep the median of each STEP_SECONDS. A mean would divide one jump between two steps."""
    groups = groupby(measurements, lambda each: (each.time - MIN_LATENCY_SECONDS) // STEP_SECONDS)
    pools = (sorted(group, key=lambda each: each.size) for _, group in groups)
    return [pool[len(pool) // 2] for pool in pools]


def _estimate_trend(baseline: Sequence[PupilMeasurement]) -> float:
    """Return the Theil-Sen slope if the pupil is already constricting, or else 0.

    A pair that dilates faster than a pupil can spans the restart of a looped clip. With no other, return NaN.
    """
    slopes = (
        (second.size - first.size) / (second.time - first.time) for first, second in combinations(baseline, 2)
    )
    plausible = [slope for slope in slopes if slope <= MAX_DILATION_SPEED * baseline[-1].size]
    return min(statistics.median(plausible), 0) if plausible else math.nan


def _estimate_noise(baseline: Sequence[PupilMeasurement]) -> float:
    """Return the standard deviation of the sizes from their second differences, which ignore a trend."""
    changes = [second.size - first.size for first, second in pairwise(baseline)]
    magnitudes = [abs(second - first) for first, second in pairwise(changes)]
    return statistics.median_low(magnitudes or [0]) / _SECOND_DIFFERENCE_MEDIAN
