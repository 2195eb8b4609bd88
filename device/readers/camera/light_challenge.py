"""Iris PAD: one pulse of light at a random time, to which each claimed eye's pupil must respond."""

import random
from collections.abc import Sequence
from functools import cache

from device.domain.denial import DenialReason
from device.hardware.clock import Clock
from device.readers.camera.claim import Claim
from device.readers.camera.reflex import (
    BASELINE_SECONDS,
    MAX_GAP_SECONDS,
    RESPONSE_TIMEOUT_SECONDS,
    PupilMeasurement,
    Verdict,
    evaluate_reflex,
)
from device.readers.camera.rig import CameraRig
from device.readers.camera.track import KeyFrame, Track
from device.readers.camera.tracker import Tracker

MIN_BASELINE_SECONDS = 0.15
BASELINE_TIMEOUT_SECONDS = 3.0
# The first delay is exponential, so that how long it has lasted tells nothing about when it will end.
MEAN_DELAY_SECONDS, MAX_DELAY_SECONDS = 0.25, 0.6
RECOVERY_RANGE_SECONDS = (1.0, 1.8)  # before a further pulse, for the pupil to dilate again
CONFIRMED_FRAME_COUNT = 3  # one of the last so many must also match the person's references


def run_light_pulse(
    rig: CameraRig, tracker: Tracker, claims: Sequence[Claim], rng: random.Random, *, is_first: bool
) -> list[DenialReason | None]:
    """Return why each claim fails, or None if it passes."""
    if not is_first:
        _follow_tracks(tracker, rig.clock, rng.uniform(*RECOVERY_RANGE_SECONDS))
    if not _wait_for_baseline(tracker, claims, rig.clock, rng, needs_delay=is_first):
        return [DenialReason.PAD_EYE_LOST] * len(claims)
    with rig.switch_on_lamp("light") as light_time:
        responses = [_Response(claim, light_time) for claim in claims]
        while any(response.verdict is Verdict.PENDING for response in responses):
            tracker.process_frame()
            for response in responses:
                response.update_verdict(tracker, rig.clock.get_monotonic_time())
    reasons = {Verdict.PASSED: None, Verdict.FAILED: DenialReason.PAD_NO_PUPIL_RESPONSE}
    return [reasons.get(response.verdict, DenialReason.PAD_EYE_LOST) for response in responses]


def _wait_for_baseline(
    tracker: Tracker, claims: Sequence[Claim], clock: Clock, rng: random.Random, *, needs_delay: bool
) -> bool:
    """Return True at a random time when there is a baseline. Hiding the eye must not choose that time."""
    deadline = clock.get_monotonic_time() + BASELINE_TIMEOUT_SECONDS
    while tracker.tracks and (now := clock.get_monotonic_time()) < deadline:
        if not any(_has_baseline(claim.track, tracker.frame_time, now) for claim in claims):
            needs_delay = True
            tracker.process_frame()
        elif needs_delay:
            needs_delay = False
            _follow_tracks(tracker, clock, min(rng.expovariate(1 / MEAN_DELAY_SECONDS), MAX_DELAY_SECONDS))
        else:
            return True
    return False


def _has_baseline(track: Track, frame_time: float, now: float) -> bool:
    start_time = now - BASELINE_SECONDS + 0.02  # the light follows `now` within that margin
    is_long = any(start_time <= each.time <= frame_time - MIN_BASELINE_SECONDS for each in track.key_frames)
    return is_long and track.latest_time == frame_time


def _follow_tracks(tracker: Tracker, clock: Clock, duration_seconds: float) -> None:
    deadline = clock.get_monotonic_time() + duration_seconds
    while tracker.tracks and (remaining_seconds := deadline - clock.get_monotonic_time()) > 1e-6:
        tracker.process_frame(timeout_seconds=remaining_seconds)


class _Response:
    def __init__(self, claim: Claim, light_time: float) -> None:
        self.verdict = Verdict.PENDING
        self._claim, self._light_time = claim, light_time
        self._acquire_verified = cache(lambda frame: claim.acquire_verified_sample(frame.observation))

    def update_verdict(self, tracker: Tracker, now: float) -> None:
        if self.verdict is not Verdict.PENDING:
            return
        is_late = now - self._light_time > RESPONSE_TIMEOUT_SECONDS + MAX_GAP_SECONDS
        if is_late or self._claim.track not in tracker.tracks:
            self.verdict = Verdict.INTERRUPTED
            return
        start_time = self._light_time - BASELINE_SECONDS
        *earlier, last = self._claim.track.key_frames
        # Only frames of the claimed eye count. The last may yet be replaced, so it is matched only to pass.
        frames = [each for each in earlier if each.time >= start_time and self._acquire_verified(each)]
        verdict = self._evaluate_frames([*frames, last], tracker.frame_time)
        if verdict is Verdict.PASSED and not self._acquire_verified(last):
            verdict = self._evaluate_frames(frames, tracker.frame_time)
        if verdict is Verdict.PASSED:
            samples = filter(None, map(self._acquire_verified, [last, *frames[:-CONFIRMED_FRAME_COUNT:-1]]))
            verdict = verdict if any(map(self._claim.matches_references, samples)) else Verdict.INTERRUPTED
        self.verdict = verdict

    def _evaluate_frames(self, frames: Sequence[KeyFrame], frame_time: float) -> Verdict:
        measurements = (
            PupilMeasurement(each.time - self._light_time, each.pupil_size, each.observation.sharpness)
            for each in frames
        )
        return evaluate_reflex(measurements, frame_time - self._light_time)
