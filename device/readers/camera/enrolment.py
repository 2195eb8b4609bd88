"""Enrolment at the door: each modality's presentation is kept in memory, then stored in one transaction."""

from collections.abc import Sequence
from dataclasses import replace

from device.domain.denial import DenialReason, format_denial
from device.domain.errors import DuplicateEnrolmentError, EnrolmentError, SuspectedDuplicateError
from device.domain.events import (
    AcquisitionFailed,
    CaptureAdvanced,
    CaptureProgress,
    DoorPort,
    EnrolmentCompleted,
    Notice,
)
from device.domain.modality import Modality
from device.hardware.clock import Clock
from device.operations.enrolment import EnrolmentOptions, add_biometrics, enrol_samples
from device.operations.gallery_cache import GalleryCache
from device.readers.camera.collection import REFERENCE_COUNT, SampleCollector
from device.readers.camera.head_turn import has_head_turn
from device.readers.camera.pad import PadChallenge
from device.readers.camera.presentation import capture_presentation
from device.readers.camera.tracker import Tracker
from device.recognition.sample import Sample

_ALREADY_ENROLLED = "the person at the camera is already enrolled"
_NO_HEAD_TURN = "the head did not turn, so the ear is enrolled at one angle, and may not match at others"


class EnrolmentSession:
    def __init__(
        self,
        modalities: Sequence[Modality],
        galleries: GalleryCache,
        door: DoorPort,
        challenge: PadChallenge,
        clock: Clock,
    ) -> None:
        """An existing person presents only the modalities that they lack, or all if they lack none."""
        self._galleries, self._door, self._challenge, self._clock = galleries, door, challenge, clock
        state = door.get_state()
        self._number, self._person_id = state.enrolment_count, state.enrolling_person_id
        person = galleries.roster.find_by_id(self._person_id) if self._person_id else None
        kept_modalities = person.modalities if person and state.enrolment.on_existing != "replace" else ()
        self._modalities = set(modalities) - set(kept_modalities) or set(modalities)
        self._options = EnrolmentOptions(
            min_sample_count=REFERENCE_COUNT - 1,
            on_existing=state.enrolment.on_existing if self._person_id else "match",
            keeps_other_side=False,  # it may be someone else's, enrolled by mistake
            actor=state.enrolment.actor,
        )
        self._samples: dict[Modality, list[Sample]] = {}

    @property
    def is_current(self) -> bool:
        """False once this enrolment has timed out or been stopped, even if another has started."""
        state = self._door.get_state()
        return state.mode == "enrolling" and state.enrolment_count == self._number

    def capture_modality(self, trackers: Sequence[Tracker]) -> EnrolmentCompleted | AcquisitionFailed | None:
        """Capture one presentation, and store the samples once every modality has them."""
        trackers = [each for each in trackers if each.modality in self._modalities - self._samples.keys()]
        if not any(tracker.acquire_current_samples() for tracker in trackers):
            reason = next(filter(None, (tracker.rejection_reason for tracker in trackers)), None)
            return AcquisitionFailed(reason) if reason else None
        collector = SampleCollector(
            self._door, self._clock, self._find_objection, lambda: not self.is_current
        )
        presentation = capture_presentation(trackers, collector, self._challenge)
        if not self.is_current:
            return None
        for tracker in trackers:
            claims = presentation.claims if presentation and presentation.tracker is tracker else ()
            accepted = (
                CaptureProgress(tracker.modality, each.track.side, 100, "accepted") for each in claims
            )
            self._door.post_event(CaptureAdvanced(tracker.modality, tuple(accepted)))
        if not presentation:
            return None
        if presentation.pad_failure:
            return AcquisitionFailed(format_denial(presentation.pad_failure))
        self._samples[presentation.tracker.modality] = [
            replace(sample, side=claim.track.side)
            for claim in presentation.claims
            for sample in collector.select_references(claim)
        ]
        if self._samples.keys() != self._modalities:
            return None
        if isinstance(result := self._store_samples(), AcquisitionFailed):
            for modality in self._modalities:
                self._door.post_event(CaptureAdvanced(modality, ()))
        return result

    def _find_objection(self, tracker: Tracker, sample: Sample) -> str | None:
        """Usually the administrator, who is still in view."""
        candidate = self._galleries.identify_samples(tracker.modality, [sample])
        is_other = candidate and candidate.match.is_match and candidate.person.id != self._person_id
        return _ALREADY_ENROLLED if is_other else None

    def _store_samples(self) -> EnrolmentCompleted | AcquisitionFailed:
        samples, self._samples = self._samples, {}
        try:
            if self._person_id:
                person = add_biometrics(self._galleries, self._person_id, samples, self._options)
            else:
                person = enrol_samples(self._galleries, None, samples, self._options).person
        except SuspectedDuplicateError:  # its message names the other person, as does the next one's
            return AcquisitionFailed(format_denial(DenialReason.CAMERA_PATTERN))
        except DuplicateEnrolmentError:
            return AcquisitionFailed(_ALREADY_ENROLLED)
        except EnrolmentError as error:
            return AcquisitionFailed(str(error))
        if Modality.EAR in samples and not has_head_turn(samples[Modality.EAR]):
            self._door.post_event(Notice(_NO_HEAD_TURN))
        return EnrolmentCompleted(person)
