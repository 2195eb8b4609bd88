"""Telling the person who has just had a decision from the next one, so that each presentation counts once."""

from collections.abc import Mapping, Sequence

from device.domain.events import DoorState
from device.domain.modality import Modality
from device.readers.camera.tracker import Tracker
from device.recognition.sample import Sample
from device.recognition.sample_verifier import SampleVerifier

ABSENCE_SECONDS = 1.0  # out of view for this long ends a presentation
MAX_REJECTED_SECONDS = 3.0  # as do longer runs of poor frames, which may be a false detection's
MISMATCH_FRAME_COUNT = 3  # and consecutive frames with another person
REPEAT_SECONDS = 3.0


class Continuation:
    """The last decided presentation, for as long as its person stays at the camera."""

    def __init__(self) -> None:
        self._verifiers: list[tuple[Modality, SampleVerifier]] = []
        self._last_verifier_count = 0
        self._is_active = self._is_final = False
        self._decided_at = self._usable_at = self._present_at = 0.0
        self._mismatch_times: set[float] = set()  # of frames, which a slow camera gives to several calls

    def record_decision(
        self,
        trackers: Sequence[Tracker],
        samples: Mapping[Modality, Sequence[Sample]],
        now: float,
        *,
        is_final: bool,
    ) -> None:
        """Unless `is_final`, as a counted failure is, a person who stays gets another attempt."""
        verifiers = [
            (each.modality, SampleVerifier(each.recogniser, samples[each.modality]))
            for each in trackers
            if each.modality in samples
        ]
        # A presentation that this one interrupted may be of the same person's other eye, which can return.
        self._verifiers = verifiers + self._verifiers[: self._last_verifier_count]
        self._last_verifier_count = len(verifiers)
        self._is_active, self._is_final, self._mismatch_times = True, is_final, set()
        self._decided_at = self._usable_at = self._present_at = now

    def check_continuing(self, trackers: Sequence[Tracker], state: DoorState, now: float) -> bool:
        if not self._is_active:
            return False
        is_known = [
            self._is_known(each.modality, sample)
            for each in trackers
            for sample in each.acquire_current_samples()
        ]
        if is_known:
            self._usable_at = self._present_at = now
            frame_time = max(each.frame_time for each in trackers if each.current_tracks)
            self._mismatch_times = set() if all(is_known) else self._mismatch_times | {frame_time}
        elif now - self._usable_at < MAX_REJECTED_SECONDS and any(each.rejection_reason for each in trackers):
            self._present_at = now
        may_repeat = not (self._is_final or state.is_unlocked or state.is_locked_out)
        if now - self._present_at >= ABSENCE_SECONDS or (
            may_repeat and now - self._decided_at >= REPEAT_SECONDS
        ):
            self._is_active, self._verifiers = False, []
        elif len(self._mismatch_times) >= MISMATCH_FRAME_COUNT:
            self._is_active = False
        return self._is_active

    def _is_known(self, modality: Modality, sample: Sample) -> bool:
        return any(verifier.verify_sample(sample) for each, verifier in self._verifiers if each is modality)
