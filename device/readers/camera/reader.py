"""The camera reader's loop: it waits for a presentation, and posts the result to the access controller."""

import math
from contextlib import suppress
from pathlib import Path

from device.domain.denial import DenialReason, format_denial
from device.domain.errors import RosterError
from device.domain.events import (
    AcquisitionFailed,
    AuthenticationFailed,
    BiometricMatch,
    ComponentStatus,
    DoorPort,
    DoorState,
    EnrolmentCompleted,
    RosterUnused,
)
from device.domain.faults import create_fault_status
from device.domain.modality import Modality
from device.hardware.frames import FrameSource
from device.operations.gallery_cache import GalleryCache
from device.operations.template_encoder import update_starter_templates
from device.readers.camera.authentication import Authentication
from device.readers.camera.config import RecognitionConfig
from device.readers.camera.continuation import Continuation
from device.readers.camera.enrolment import EnrolmentSession
from device.readers.camera.identification import Identification
from device.readers.camera.pad import PadChallenge
from device.readers.camera.retake_timer import RetakeTimer
from device.readers.camera.rig import CameraRig
from device.readers.camera.tracker import Tracker
from device.recognition.components import Preprocessor
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Revision, Roster

IDLE_INTERVAL_SECONDS = 0.1  # between frames, outside a presentation
# A scene that keeps changing with nobody in view, such as a street, costs a detection for each frame.
# So frames are then spaced to keep detection within this fraction of a core, as far as this interval allows.
BUSY_LOAD, MAX_BUSY_INTERVAL_SECONDS = 0.013, 0.75
COOLDOWN_SECONDS = 2.0  # after an enrolment or a fault
IMAGE_COMPONENT = "camera image"  # its fault lasts until someone is recognised without a pattern
_DAMAGE_FAULT = "someone is denied because theirs are damaged; `device check` names them"


class CameraReader:
    def __init__(
        self,
        config: RecognitionConfig,
        state_directory: Path,
        door: DoorPort,
        rig: CameraRig,
        challenge: PadChallenge,
        needs_card: bool,
    ) -> None:
        self._needs_card, self._claim_count = needs_card, 0
        self._config, self._state_directory = config, state_directory
        self._door, self._rig, self._challenge, self._clock = door, rig, challenge, rig.clock
        self._heartbeat_time = self._clock.get_monotonic_time()
        self._polled_at = -math.inf
        self._galleries: GalleryCache | None = None
        self._revision: Revision | None = None
        self._trackers: list[Tracker] = []
        self._continuation = Continuation()
        self._enrolment: EnrolmentSession | None = None
        self._retake_timer = RetakeTimer()

    @property
    def blocked_seconds(self) -> float:
        """How long the reader has been blocked, or the cameras without which the policy grants nobody."""
        combine = min if self._config.policy == "either" else max
        camera_seconds = combine(source.blocked_seconds for source in self._rig.sources.values())
        return max(camera_seconds, self._clock.get_monotonic_time() - self._heartbeat_time)

    def get_preprocessor(self, modality: Modality) -> Preprocessor | None:
        """Return None while no model is loaded. Any thread may call this."""
        trackers = (each for each in self._trackers if each.modality is modality)
        return next((each.recogniser.preprocessor for each in trackers), None)

    def run_step(self) -> None:
        """Process one frame or one presentation. An exception is a fault; the next step retries."""
        try:
            self._wait_until_due()
            galleries = self._load_galleries()
            self._poll_cameras()
            with self._rig.lamp_lock:
                if not self._rig.is_reserved:
                    self._handle_frames(galleries)
            self._report_status("references", _DAMAGE_FAULT if galleries.has_quarantined_people() else None)
        except Exception as error:  # the door stays locked, and the exit button keeps working
            self._trackers, self._revision, self._enrolment = [], None, None
            self._door.post_event(create_fault_status("recognition", error))
            self._clock.sleep_for(COOLDOWN_SECONDS)
        else:
            self._report_status("recognition", None)

    def close(self) -> None:
        self._rig.close()
        if self._galleries:
            self._galleries.roster.close()

    def _wait_until_due(self) -> None:
        now = self._clock.get_monotonic_time()
        cost_seconds = sum(
            each.detection_seconds for each in self._trackers if each.scene.is_busy and not each.fault
        )
        interval = min(max(cost_seconds / BUSY_LOAD, IDLE_INTERVAL_SECONDS), MAX_BUSY_INTERVAL_SECONDS)
        self._clock.sleep_for(max(self._polled_at + interval - now, 0))
        self._polled_at = self._clock.get_monotonic_time()

    def _load_galleries(self) -> GalleryCache:
        self._heartbeat_time = math.inf  # not a hang: a large roster can take minutes to encode again
        try:
            galleries = self._galleries = self._galleries or GalleryCache(self._open_roster())
            if (revision := galleries.roster.read_revision()) != self._revision:
                self._trackers = [
                    Tracker(self._rig.sources[each], galleries.get_recogniser(each), self._clock)
                    for each in self._config.modalities
                ]
                self._revision = revision
                self._continuation = Continuation()  # a person who was denied may now be enrolled
            return galleries
        finally:
            self._heartbeat_time = self._clock.get_monotonic_time()

    def _open_roster(self) -> Roster:
        roster = Roster(self._state_directory, timeout_seconds=SERVICE_TIMEOUT_SECONDS, actor="button")
        for modality in self._config.modalities:
            with suppress(RosterError):  # on a full or read-only disk, the cache re-encodes in memory
                update_starter_templates(roster, modality)
        return roster

    def _poll_cameras(self) -> None:
        reported: list[FrameSource] = []
        for tracker in self._trackers:
            if (source := self._rig.sources[tracker.modality]) in reported:
                tracker.process_frame(timeout_seconds=0)  # the same frame
                continue
            tracker.process_frame()
            if tracker.fault or tracker.frame_time > -math.inf:
                self._report_status("ear camera" if reported else "camera", tracker.fault)
            reported.append(source)

    def _handle_frames(self, galleries: GalleryCache) -> None:
        state, now, trackers = self._door.get_state(), self._clock.get_monotonic_time(), self._trackers
        if state.mode == "enrolling":
            self._continue_enrolment(galleries)
            return
        self._enrolment = None
        if state.mode == "authorising" and galleries.roster.is_unused():
            self._door.post_event(RosterUnused())
        if state.claim_count != self._claim_count:  # each card or code starts a new presentation
            self._claim_count, self._continuation = state.claim_count, Continuation()
        if self._continuation.check_continuing(trackers, state, now):
            return
        is_usable = any(tracker.acquire_current_samples() for tracker in trackers)
        reason = next(filter(None, (tracker.rejection_reason for tracker in trackers)), None)
        if is_usable and galleries.roster.is_empty():
            reason = format_denial(DenialReason.NOBODY_ENROLLED)
        elif is_usable and self._needs_card and not state.claimed_person_id:
            reason = format_denial(DenialReason.CARD_REQUIRED)
        elif is_usable and not (self._config.policy == "both" and any(each.fault for each in trackers)):
            reason = None
            self._decide_presentation(galleries, state)
        if self._retake_timer.check_due(reason is not None, now) and reason:
            self._door.post_event(AcquisitionFailed(reason))

    def _decide_presentation(self, galleries: GalleryCache, state: DoorState) -> None:
        identification = Identification(self._config, galleries, self._clock, state.claimed_person_id)
        attempt = Authentication(
            self._config, galleries.roster, self._trackers, identification, self._challenge
        )
        result = attempt.deny_during_lockout() if state.is_locked_out else attempt.authenticate_person()
        self._door.post_event(result)
        if identification.guard_reason:
            self._report_status(IMAGE_COMPONENT, format_denial(identification.guard_reason))
        elif isinstance(result, BiometricMatch):
            self._report_status(IMAGE_COMPONENT, None)
        self._continuation.record_decision(
            self._trackers,
            identification.compared_samples,
            self._clock.get_monotonic_time(),
            is_final=isinstance(result, AuthenticationFailed) and result.counts_for_lockout,
        )

    def _continue_enrolment(self, galleries: GalleryCache) -> None:
        if not (self._enrolment and self._enrolment.is_current):
            self._enrolment = EnrolmentSession(
                self._config.modalities, galleries, self._door, self._challenge, self._clock
            )
        if progress := self._enrolment.capture_modality(self._trackers):
            self._door.post_event(progress)
        if isinstance(progress, EnrolmentCompleted):
            self._enrolment = None
            self._clock.sleep_for(COOLDOWN_SECONDS)

    def _report_status(self, component: str, fault: str | None) -> None:
        if self._door.get_state().faults.get(component) != fault:
            self._door.post_event(ComponentStatus(component, fault))
