"""Comparing a presentation's best frames with the gallery, within one budget of false positives."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from device.domain.denial import DenialReason
from device.domain.modality import Modality
from device.hardware.clock import Clock
from device.operations.gallery_cache import GalleryCache
from device.readers.camera.claim import Claim
from device.readers.camera.config import RecognitionConfig
from device.readers.camera.presentation import Presentation
from device.readers.camera.tracker import Tracker
from device.recognition.sample import Sample
from device.recognition.sample_verifier import SampleVerifier

SEARCH_SECONDS = 1.5  # from the first comparison to the last
SEARCH_TIMEOUT_SECONDS = 2.0
# For the frames of PAD, which can only deny a match, and so add nothing to the FPIR.
CONFIRMATION_FPIR = 1e-3


def allocate_fpir(config: RecognitionConfig, model_fpirs: dict[Modality, float]) -> dict[Modality, float]:
    """Return each modality's target FPIR, such that the policy meets the config's or the lowest model's."""
    total_fpir = config.target_fpir or min(model_fpirs.values())
    if config.policy == "both":
        # A relative's iris and ear may both be similar, so the rates are not multiplied.
        return {Modality.IRIS: total_fpir, Modality.EAR: max(total_fpir, model_fpirs[Modality.EAR])}
    return dict.fromkeys(model_fpirs, total_fpir / len(model_fpirs))


class Identification:
    """A `FrameMatcher`. Each comparison adds to the FPIR, so a modality has `max_frame_count` of them."""

    def __init__(
        self, config: RecognitionConfig, galleries: GalleryCache, clock: Clock, claimed_id: str | None
    ) -> None:
        self.claimed_id = claimed_id  # the only person to compare, if a card or code names one
        self.compared_samples = defaultdict[Modality, list[Sample]](list)
        self.guard_reason: DenialReason | None = None  # about the match, or else about any frame
        self._galleries, self._clock = galleries, clock
        self._max_frame_count = config.max_frame_count
        models = {each: galleries.get_recogniser(each).model for each in config.modalities}
        self._fpirs = allocate_fpir(config, {each: models[each].calibration.target_fpir for each in models})
        self._frame_counts = Counter[Modality]()
        self._started_at: dict[Modality, float] = {}
        self._compared_until = dict.fromkeys(config.modalities, -math.inf)
        self._deadline = clock.get_monotonic_time() + SEARCH_TIMEOUT_SECONDS
        self._is_waiting = False

    def wait_for_modality(self, timeout_seconds: float) -> None:
        """Keep searching for `timeout_seconds`, even while nobody is in view."""
        self._deadline, self._is_waiting = self._clock.get_monotonic_time() + timeout_seconds, True

    def match_frames(self, tracker: Tracker) -> Presentation | None:
        modality, now = tracker.modality, self._clock.get_monotonic_time()
        if now < self._compute_due_time(modality):
            return None
        after, self._compared_until[modality] = self._compared_until[modality], tracker.frame_time
        tracks = {sample: track for track in tracker.tracks if (sample := track.acquire_best_sample(after))}
        if not tracks:
            return None
        self._frame_counts[modality] += 1
        self._started_at.setdefault(modality, now)
        self.compared_samples[modality] += tracks
        fpir = self._fpirs[modality]
        candidate = self._galleries.identify_samples(
            modality,
            [*tracks],
            fpir,
            self._max_frame_count,
            lambda sample: tracks[sample].acquire_video(),
            self.claimed_id,
        )
        if not candidate:
            return None
        person, match, sample = candidate
        self.guard_reason = match.guard_reason or (None if match.is_match else self.guard_reason)
        if not match.is_match:
            return None

        def matches_references(other: Sample) -> bool:
            result = self._galleries.identify_samples(
                modality,
                [other],
                max(fpir, CONFIRMATION_FPIR),
                read_video=lambda _: tracks[sample].acquire_video(),
                claimed_id=self.claimed_id,
            )
            return result is not None and result.match.is_match and result.person.id == person.id

        verifier = SampleVerifier(tracker.recogniser, [sample])
        return Presentation(tracker, [Claim(tracks[sample], verifier, matches_references)], person)

    def is_finished(self, trackers: Sequence[Tracker]) -> bool:
        return self._clock.get_monotonic_time() >= self._deadline or not any(
            self._frame_counts[tracker.modality] < self._max_frame_count
            and (tracker.tracks or (self._is_waiting and not tracker.fault))
            for tracker in trackers
        )

    def is_cancelled(self) -> bool:
        return False

    def _compute_due_time(self, modality: Modality) -> float:
        """Compare the first frame at once, for speed, and then the best of ever longer intervals."""
        frame_count = self._frame_counts[modality]
        if frame_count in (0, self._max_frame_count):
            return math.inf if frame_count else -math.inf
        return self._started_at[modality] + SEARCH_SECONDS * (frame_count / (self._max_frame_count - 1)) ** 2
