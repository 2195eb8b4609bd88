"""Collecting the samples of an enrolment, and choosing sharp and varied ones."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from device.domain.events import (
    AcquisitionFailed,
    CaptureAdvanced,
    CaptureProgress,
    DoorPort,
    EnrolmentSampleCaptured,
)
from device.domain.modality import Modality
from device.hardware.clock import Clock
from device.readers.camera.claim import Claim
from device.readers.camera.head_turn import TURN_TIMEOUT_SECONDS, HeadTurn, select_spanning_samples
from device.readers.camera.presentation import Presentation
from device.readers.camera.track import Track
from device.readers.camera.tracker import Tracker
from device.recognition.calibration import compute_threshold
from device.recognition.sample import Sample
from device.recognition.sample_verifier import SampleVerifier

REFERENCE_COUNT = 5  # per eye or ear
CANDIDATE_COUNT = 2 * REFERENCE_COUNT
CANDIDATE_INTERVAL_SECONDS = 0.25  # each candidate is the best frame of its interval
TIMEOUT_SECONDS = 8.0
MIN_RELATIVE_SHARPNESS = 0.85  # of the median candidate's
EAR_CHAIN_LENGTH = 3  # an ear must match one of the last so many candidates; the ends of a turn may not match


class SampleCollector:
    """A `FrameMatcher`. It starts again whenever a track shows another eye or ear than before."""

    def __init__(
        self,
        door: DoorPort,
        clock: Clock,
        find_objection: Callable[[Tracker, Sample], str | None],
        is_cancelled: Callable[[], bool],
    ) -> None:
        self._door, self._clock, self._find_objection = door, clock, find_objection
        self.is_cancelled = is_cancelled
        self._candidates: dict[Track, list[Sample]] = {}
        self._collected_until: dict[Tracker, float] = {}
        self._deadline = clock.get_monotonic_time() + TIMEOUT_SECONDS
        self._head_turn: HeadTurn | None = None

    def match_frames(self, tracker: Tracker) -> Presentation | None:
        after = self._collected_until.get(tracker, -math.inf)
        if not tracker.tracks or tracker.frame_time < after + CANDIDATE_INTERVAL_SECONDS - 1e-6:
            return None
        self._collected_until[tracker] = tracker.frame_time
        previous_count = self._count_candidates(tracker)
        for track in tracker.tracks:
            if sample := track.acquire_best_sample(after):
                self._add_candidate(tracker, track, sample)
            elif reason := tracker.rejection_reason:
                self._door.post_event(AcquisitionFailed(reason))
        is_complete = (
            self._check_head_turn(tracker)
            if tracker.modality is Modality.EAR
            else self._check_candidate_count(tracker, previous_count)
        )
        self._report_progress(tracker, is_complete)
        return Presentation(tracker, self._create_claims(tracker), None) if is_complete else None

    def is_finished(self, trackers: Sequence[Tracker]) -> bool:
        is_late = self._clock.get_monotonic_time() >= self._deadline
        return is_late or self.is_cancelled() or not any(tracker.tracks for tracker in trackers)

    def select_references(self, claim: Claim) -> list[Sample]:
        """Choose among the samples of the eye or ear that passed PAD, with one of its constricted pupil."""
        if "ear" in (candidates := self._candidates[claim.track])[-1].outlines:
            return select_spanning_samples(_remove_blurred_samples(candidates), REFERENCE_COUNT)
        samples = [sample for sample in candidates if claim.verifier.verify_sample(sample)]
        if "pupil" in samples[-1].outlines and (
            constricted := claim.acquire_verified_sample(claim.track.latest)
        ):
            samples.append(constricted)
        return select_varied_samples(samples, REFERENCE_COUNT)

    def _report_progress(self, tracker: Tracker, is_complete: bool) -> None:
        captures = tuple(
            CaptureProgress(
                tracker.modality,
                track.side,
                min(100 * len(self._candidates.get(track, ())) // CANDIDATE_COUNT, 100),
                "pad" if is_complete else "turning" if self._head_turn else "collecting",
            )
            for track in tracker.tracks
        )
        self._door.post_event(CaptureAdvanced(tracker.modality, captures))

    def _check_candidate_count(self, tracker: Tracker, previous_count: int) -> bool:
        candidate_count = self._count_candidates(tracker)
        if (
            candidate_count * REFERENCE_COUNT // CANDIDATE_COUNT
            > previous_count * REFERENCE_COUNT // CANDIDATE_COUNT
        ):
            self._door.post_event(EnrolmentSampleCaptured())
        return candidate_count >= CANDIDATE_COUNT

    def _check_head_turn(self, tracker: Tracker) -> bool:
        candidates = max((self._candidates.get(track, []) for track in tracker.tracks), key=len)
        now = self._clock.get_monotonic_time()
        if candidates and not self._head_turn:
            self._head_turn = HeadTurn(self._door, now)
            self._deadline = now + TURN_TIMEOUT_SECONDS + 2  # the turn's timeout must come first
        if not self._head_turn or len(candidates) < CANDIDATE_COUNT:
            return False
        return self._head_turn.check_complete(_remove_blurred_samples(candidates), now)

    def _add_candidate(self, tracker: Tracker, track: Track, sample: Sample) -> None:
        previous = self._candidates.pop(track, [])
        links = previous[-EAR_CHAIN_LENGTH:] if tracker.modality is Modality.EAR else previous
        if objection := self._find_objection(tracker, sample):
            self._candidates.clear()  # the other eye is that person's too
            self._door.post_event(AcquisitionFailed(objection))
        elif previous and not _create_verifier(tracker, links).verify_sample(sample):
            self._candidates[track] = [sample]
            reason = f"the images do not match one another; they must all show the same {tracker.modality}"
            self._door.post_event(AcquisitionFailed(reason))
        else:
            self._candidates[track] = [*previous, sample]

    def _count_candidates(self, tracker: Tracker) -> int:
        return max(len(self._candidates.get(track, ())) for track in tracker.tracks)

    def _create_claims(self, tracker: Tracker) -> list[Claim]:
        """Claim two tracks only if they are a left and a right eye."""
        tracks = sorted(tracker.tracks, key=lambda track: -len(self._candidates.get(track, ())))
        tracks = [track for track in tracks if len(self._candidates.get(track, ())) >= REFERENCE_COUNT]
        is_pair = len(tracks) == 2 and len({track.side for track in tracks} - {None}) == 2
        link_count = EAR_CHAIN_LENGTH if tracker.modality is Modality.EAR else 1
        return [
            Claim(track, _create_verifier(tracker, self._candidates[track][-link_count:]))
            for track in (tracks if is_pair else tracks[:1])
        ]


def select_varied_samples(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Start from the sharpest, and add the sample whose outlines differ most from those already chosen.

    References at different positions also let the `pattern_guard` tell the iris from the camera's pattern.
    """
    sharpness = np.array([sample.measures["sharpness"] for sample in samples])
    is_blurred = sharpness < MIN_RELATIVE_SHARPNESS * np.median(sharpness)
    outlines = np.array([[each[:4] for each in sample.outlines.values()] for sample in samples])
    poses = outlines.reshape(len(samples), -1)
    distances = np.linalg.norm(poses[:, None] - poses, axis=2)
    indices = [int(sharpness.argmax())]
    while len(indices) < min(count, len(samples)):
        remaining = [index for index in range(len(samples)) if index not in indices]
        indices.append(
            max(remaining, key=lambda index: (not is_blurred[index], distances[index, indices].min()))
        )
    return [samples[index] for index in indices]


def _remove_blurred_samples(samples: Sequence[Sample]) -> list[Sample]:
    min_sharpness = MIN_RELATIVE_SHARPNESS * np.median([sample.measures["sharpness"] for sample in samples])
    return [sample for sample in samples if sample.measures["sharpness"] >= min_sharpness]


def _create_verifier(tracker: Tracker, references: Sequence[Sample]) -> SampleVerifier:
    threshold = compute_threshold(tracker.recogniser.model.calibration.target_fpir, 1)
    return SampleVerifier(tracker.recogniser, references, threshold)
