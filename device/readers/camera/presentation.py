"""One presentation, from its first usable frame to the end of PAD. Entry and enrolment both use this."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from device.domain.denial import DenialReason
from device.domain.person import Person
from device.readers.camera.claim import Claim
from device.readers.camera.pad import PadChallenge
from device.readers.camera.tracker import FRAME_TIMEOUT_SECONDS, Tracker


class Presentation(NamedTuple):
    tracker: Tracker
    claims: Sequence[Claim]  # after PAD, those that passed it
    person: Person | None  # who matched; None for an enrolment
    pad_failure: DenialReason | None = None


class FrameMatcher(Protocol):
    """Identifies the person, or collects the samples to enrol."""

    def match_frames(self, tracker: Tracker) -> Presentation | None:
        """Examine the best frames since the last call, if that is due. Return once PAD can start."""

    def is_finished(self, trackers: Sequence[Tracker]) -> bool:
        """Return whether further frames are of no use."""

    def is_cancelled(self) -> bool:
        """Return whether the result is no longer needed."""


def capture_presentation(
    trackers: Sequence[Tracker], matcher: FrameMatcher, challenge: PadChallenge | None
) -> Presentation | None:
    """Track and match until the matcher has a claim, then challenge it. Return None if it has none."""
    for tracker in trackers:
        tracker.clear_history()
    while not (presentation := next(filter(None, map(matcher.match_frames, trackers)), None)):
        if matcher.is_finished(trackers):
            return None
        is_anyone_tracked = any(tracker.tracks for tracker in trackers)
        for tracker in trackers:
            is_awaited = tracker.tracks or not is_anyone_tracked
            tracker.process_frame(timeout_seconds=FRAME_TIMEOUT_SECONDS if is_awaited else 0)
    if challenge is None:
        return presentation
    tracker, claims, person, _ = presentation
    result = challenge.run_challenge(tracker, claims, person.id if person else None, matcher.is_cancelled)
    if isinstance(result, DenialReason):
        return Presentation(tracker, [], person, result)
    return Presentation(tracker, result, person)
