"""The steps of an enrolment at the door: the request, its authorisation, its progress and their timeouts."""

import math

from msgspec.structs import replace

from device.access import signals
from device.access.outbox import Outbox
from device.domain.events import (
    CaptureAdvanced,
    DoorMode,
    EnrolmentRequest,
    EnrolmentStatus,
    EnrolmentWindowRequest,
)
from device.domain.person import Person

TIMEOUT_SECONDS = 30.0  # for the administrator's match, and again for the new person
HEAD_TURN_SECONDS = 15.0  # remain after the first prompt: for the turn's own timeout, and PAD
MAX_REJECTION_COUNT = 4


class EnrolmentState:
    def __init__(self, outbox: Outbox) -> None:
        self.mode: DoorMode = "waiting"
        self.count = 0
        self.person_id: str | None = None  # of an existing person who is gaining a biometric
        self.status = EnrolmentStatus()
        self._timeout_reason = ""
        self._outbox = outbox
        self._deadline = self._window_deadline = -math.inf
        self._window_person: Person | None = None
        self._is_turn_requested = False

    def check_timeout(self, now: float) -> None:
        if self.mode != "waiting" and now >= self._deadline:
            self._abort_enrolment(f"timed out: {self._timeout_reason}")

    def set_window(self, request: EnrolmentWindowRequest, now: float) -> None:
        seconds, person = request.duration_seconds, request.person
        self._window_deadline, self._window_person = now + seconds, person
        reason = f"window open for {seconds:g} s" if seconds else "window closed"
        self._outbox.emit_event("enrolment", reason, person, actor=request.actor)
        if not seconds and self.mode != "waiting":
            self._abort_enrolment("stopped: the window was closed")

    def request_enrolment(self, now: float) -> None:
        if now < self._window_deadline:
            self._window_deadline = -math.inf
            self.start_enrolment("allowed by the open window", now, self._window_person)
            self.person_id = self._window_person.id if self._window_person else None
        else:
            self._enter_mode("authorising", now, "no administrator was recognised")
            self._outbox.emit_event("enrolment", "asked for by the button")

    def start_requested_enrolment(self, request: EnrolmentRequest, now: float) -> None:
        self.start_enrolment("asked for by an operator", now, request.person, request.actor)
        self.person_id, self.status = request.person.id, EnrolmentStatus(request.actor, request.on_existing)

    def start_enrolment(
        self, reason: str, now: float, logged_person: Person | None = None, actor: str | None = None
    ) -> None:
        self._enter_mode("enrolling", now, "nobody came to the camera")
        self.count += 1
        self.status = EnrolmentStatus()
        self._is_turn_requested = False
        self._outbox.emit_event("enrolment", f"started: {reason}", logged_person, actor=actor)
        self._outbox.play_pattern(signals.GRANTED)

    def record_progress(self, progress: CaptureAdvanced) -> None:
        others = [each for each in self.status.captures if each.modality != progress.modality]
        self.status = replace(self.status, captures=(*others, *progress.captures))

    def record_rejection(self, reason: str) -> None:
        """A reason replaces an earlier one that differs only in its measurements."""
        self._timeout_reason = reason
        others = [each for each in self.status.rejections if _strip_digits(each) != _strip_digits(reason)]
        self.status = replace(self.status, rejections=(reason, *others)[:MAX_REJECTION_COUNT])

    def request_head_turn(self, now: float) -> None:
        if not self._is_turn_requested:  # only once, or repeated prompts would keep the enrolment open
            self._is_turn_requested = True
            self._deadline = max(self._deadline, now + HEAD_TURN_SECONDS)
            self._outbox.emit_event("enrolment", "turn the head slowly, a little to each side")
        self._outbox.play_pattern(signals.TURN_HEAD)

    def complete_enrolment(self, person: Person) -> None:
        self.mode, self.person_id = "waiting", None
        self.status, actor = replace(self.status, is_stored=True), self.status.actor
        self._outbox.emit_event(
            "enrolled", "by an operator" if actor else "by the button", person, actor=actor
        )
        self._outbox.play_pattern(signals.ENROLLED)

    def _abort_enrolment(self, reason: str) -> None:
        if self.mode == "enrolling":
            self.status = replace(self.status, abort_reason=reason)
        self.mode, self.person_id = "waiting", None
        self._outbox.emit_event("enrolment", reason)
        self._outbox.play_pattern(signals.DENIED)

    def _enter_mode(self, mode: DoorMode, now: float, timeout_reason: str) -> None:
        self.mode, self._timeout_reason, self.person_id = mode, timeout_reason, None
        self._deadline = now + TIMEOUT_SECONDS


def _strip_digits(text: str) -> str:
    return "".join(character for character in text if not character.isdigit())
