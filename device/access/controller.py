"""The access controller: a pure state machine from input events and time to outputs and door events."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from device.access import signals
from device.access.access_mode import AccessModeState
from device.access.authenticator import Authenticator, Grant
from device.access.authorization import AccessContext
from device.access.buttons import Button, ExitButton
from device.access.config import ControllerConfig
from device.access.enrolment import EnrolmentState
from device.access.lock import LockState
from device.access.lockout import LockoutState
from device.access.outbox import Outbox
from device.domain import events
from device.domain.denial import DenialReason
from device.domain.events import DoorEvent, DoorState, ReaderName
from device.domain.pin_roles import InputRole, OutputRole
from device.domain.time import ClockReading

LONG_PRESS_SECONDS = 2.0
MIN_CLOCK_JUMP_SECONDS = 30.0  # below the one-minute resolution of a schedule


class PersistentState(NamedTuple):
    """What a restart keeps. Hold-open is not kept: after a fault, nobody may be watching the door."""

    lockouts: Mapping[ReaderName, LockoutState] = {}
    has_forced_alarm: bool = False
    lockdown: events.AccessModeRequest | None = None
    is_site_in_lockdown: bool = False


class AccessController:
    def __init__(
        self,
        config: ControllerConfig,
        inputs: Mapping[InputRole, bool],
        stored: PersistentState,
        now: ClockReading,
    ) -> None:
        self.state = DoorState(is_open=inputs.get("door_contact"))
        self._config = config
        self._outbox = outbox = Outbox(now)
        self._stale_synchronisation: float | None = None  # the last one before a wall clock jump
        self._inputs = dict(inputs)
        self._enrolment_button = Button(inputs.get("button", False))
        self._exit_button = ExitButton(
            inputs.get("exit_button", False), config.lock.unlock_seconds, "door_contact" in inputs
        )
        self._lock = LockState(config.lock, bool(self.state.is_open), stored.has_forced_alarm, self._now)
        self._access = AccessModeState(self._lock, outbox)
        self._authenticator = Authenticator(config, stored.lockouts, outbox, self._now)
        self._enrolment = EnrolmentState(outbox)
        self._faults: dict[str, str] = {}
        self._panel_signal = events.PanelSignal()
        if stored.lockdown:
            self._access.set_mode(stored.lockdown, self._now, "from before the start")
        self._access.set_site_lockdown(stored.is_site_in_lockdown, self._now)
        self._update_state()

    def run_step(self, now: ClockReading, event: events.InputEvent | None = None) -> list[DoorEvent]:
        """Advance the timers to `now`, handle `event`, and return the resulting door events."""
        self._advance_time(now)
        if event is not None:
            self._handle_event(event)
        self._update_state()
        return self._outbox.drain_events()

    def get_outputs(self) -> dict[OutputRole, bool]:
        outputs = signals.get_state_outputs(self.state, self._panel_signal, self._now)
        return outputs | self._outbox.get_pattern_outputs()

    @property
    def _now(self) -> float:
        return self._outbox.clock.monotonic_time

    @property
    def _is_clock_trusted(self) -> bool:
        is_synchronised = self._outbox.clock.synchronised_at not in (None, self._stale_synchronisation)
        return is_synchronised or self._config.access.trust_clock

    def _advance_time(self, clock: ClockReading) -> None:
        previous, self._outbox.clock = self._outbox.clock, clock
        jump_seconds = (clock.unix_time - previous.unix_time) - (self._now - previous.monotonic_time)
        if abs(jump_seconds) >= MIN_CLOCK_JUMP_SECONDS:
            self._stale_synchronisation = previous.synchronised_at
            self._outbox.emit_event("notice", f"the date jumped by {jump_seconds:+.0f} s")
        self._check_buttons(previous.monotonic_time, self._now)
        for part in (self._access, self._authenticator, self._enrolment):
            part.check_timeout(self._now)

    def _check_buttons(self, previous_time: float, now: float) -> None:
        exit_button = self._exit_button
        if self._enrolment_button.reaches_duration(LONG_PRESS_SECONDS, previous_time, now):
            self._outbox.play_pattern(signals.ACKNOWLEDGED)
        if not exit_button.is_chattering(now):
            if exit_button.is_held_for(0, now):  # it may be a switch in the handle
                self._lock.shunt_alarm_until(now)
        elif exit_button.check_override(previous_time, now):
            self._request_exit()
        self._set_fault("button", self._enrolment_button.get_fault(now))
        self._set_fault("exit_button", exit_button.get_fault(now))

    def _handle_event(self, event: events.InputEvent) -> None:
        now, outbox, enrolment = self._now, self._outbox, self._enrolment
        match event:
            case events.InputChanged(role, is_active) if self._inputs.get(role) != is_active:
                self._inputs[role] = is_active
                self._handle_input_change(role, is_active)
            case events.BiometricMatch() | events.CredentialRead() | events.AuthenticationFailed():
                if grant := self._authenticator.decide_attempt(event, self._get_access_context(), now):
                    self._handle_grant(grant)
            case events.AcquisitionFailed(reason) if enrolment.mode == "enrolling":
                enrolment.record_rejection(reason)
            case events.AcquisitionFailed(reason) | events.CredentialUnreadable(reason):
                outbox.emit_event("retake", reason)
                outbox.play_pattern(signals.RETAKE)
            case events.RosterUnused() if enrolment.mode == "authorising":
                enrolment.start_enrolment("the first person, who will be the administrator", now)
            case events.EnrolmentSampleCaptured():
                outbox.play_pattern(signals.ACKNOWLEDGED)
            case events.CaptureAdvanced() if enrolment.mode == "enrolling":
                enrolment.record_progress(event)
            case events.HeadTurnRequested() if enrolment.mode == "enrolling":
                enrolment.request_head_turn(now)
            case events.EnrolmentCompleted(person):
                enrolment.complete_enrolment(person)
            case events.EnrolmentWindowRequest():
                enrolment.set_window(event, now)
            case events.EnrolmentRequest() if enrolment.mode != "enrolling":
                enrolment.start_requested_enrolment(event, now)
            case events.UnlockRequest(actor=actor) if self._access.mode == "lockdown":
                outbox.emit_denial(DenialReason.LOCKDOWN, None, actor=actor or event.source)
            case events.UnlockRequest(source, actor):
                self._lock.unlock_for_entry(now)
                outbox.emit_event("unlocked", source, actor=actor)
            case events.LockRequest(source):
                if self._access.mode == "open":
                    self._access.set_mode(events.AccessModeRequest("normal"), now, f"locked by {source}")
                self._lock.lock_door(now)
            case events.AccessModeRequest():
                self._access.set_mode(event, now)
            case events.SiteLockdownChanged(is_active):
                self._access.set_site_lockdown(is_active, now)
            case events.LockoutResetRequest(actor):
                self._authenticator.reset_lockouts(actor)
            case events.Notice(text, actor):
                outbox.emit_event("notice", text, actor=actor)
            case events.PanelSignal():
                self._panel_signal = event
            case events.ComponentStatus(component, fault):
                self._set_fault(component, fault)

    def _handle_input_change(self, role: InputRole, is_active: bool) -> None:
        now = self._now
        match role, is_active:
            case "button", True:
                self._enrolment_button.record_press(now)
            case "button", False:
                # Acting on the release means that a stuck button starts nothing.
                is_long_press = self._enrolment_button.is_held_for(LONG_PRESS_SECONDS, now)
                self._enrolment_button.record_release()
                if is_long_press and self._enrolment.mode != "enrolling":
                    self._enrolment.request_enrolment(now)
            case "exit_button", True:
                self._exit_button.record_press(now)
                if not self._exit_button.is_chattering(now):
                    self._request_exit()
            case "exit_button", False:
                self._exit_button.record_release()
            case "door_contact", True:
                self._lock.record_opening(now)
                self._exit_button.record_door_opening(now)
                self._outbox.emit_event("opened")
            case "door_contact", False:
                self._lock.record_closing()
                self._outbox.emit_event("closed")

    def _request_exit(self) -> None:
        if self._config.lock.exit_button_unlocks:
            self._lock.unlock_for_exit(self._now)
            self._outbox.emit_event("unlocked", "exit button")
        else:
            self._lock.shunt_alarm(self._now)

    def _handle_grant(self, grant: Grant) -> None:
        person, outbox = grant.person, self._outbox
        # A card can be copied, so it does not authorise an enrolment.
        if self._enrolment.mode == "authorising" and person.administrator and grant.has_biometric:
            self._enrolment.start_enrolment("allowed by an administrator", self._now, person)
        elif not self._config.has_access_panel:
            self._lock.unlock_for_entry(self._now)
            outbox.emit_event("granted", grant.factors, person)
            outbox.emit_event("unlocked", "match" if grant.has_biometric else grant.factors)
            outbox.play_pattern(signals.GRANTED)
        elif person.card is None:
            outbox.emit_denial(DenialReason.NO_CARD, person)
        else:
            outbox.emit_event("presented", grant.factors, person, card=person.card)
            self._lock.shunt_alarm(self._now)

    def _get_access_context(self) -> AccessContext:
        utc_time = datetime.fromtimestamp(self._outbox.clock.unix_time, UTC)
        return AccessContext(
            local_time=utc_time.astimezone(self._config.access.get_time_zone()),
            is_clock_trusted=self._is_clock_trusted,
            is_in_lockdown=self._access.mode == "lockdown",
            is_tampered=self._inputs.get("tamper", False),
        )

    def _set_fault(self, component: str, fault: str | None) -> None:
        if fault is None and self._faults.pop(component, None) is not None:
            self._outbox.emit_event("recovered", component)
        elif fault is not None and fault != self._faults.get(component):
            self._faults[component] = fault
            self._outbox.emit_event("fault", f"{component}: {fault}")

    def _update_state(self) -> None:
        """Recompute `state`, and emit an event for each change that no handler has reported."""
        now, previous = self._now, self.state
        lockouts, claim = self._authenticator.lockouts, self._authenticator.claim
        access, mode_seconds = self._access, self._access.get_remaining_seconds(now)
        overridden_mode = None
        if access.is_site_in_lockdown:
            overridden_mode, mode_seconds = events.AccessModeRequest(access.own_mode, mode_seconds), None
        self.state = state = DoorState(
            is_unlocked=self._lock.is_unlocked(now),
            is_open=self._inputs.get("door_contact"),
            alarms=(*self._lock.get_alarms(now), *(("tamper",) if self._inputs.get("tamper") else ())),
            faults=dict(self._faults),
            mode=self._enrolment.mode,
            failure_count=lockouts["camera"].failure_count,
            is_locked_out=lockouts["camera"].is_active(now),
            is_clock_trusted=self._is_clock_trusted,
            enrolment_count=self._enrolment.count,
            enrolling_person_id=self._enrolment.person_id,
            access_mode=access.mode,
            access_mode_seconds=mode_seconds,
            card_reader_failure_count=lockouts["card reader"].failure_count,
            is_card_reader_locked_out=lockouts["card reader"].is_active(now),
            claimed_person_id=claim.person.id if claim else None,
            claim_count=self._authenticator.claim_count,
            enrolment=self._enrolment.status,
            overridden_mode=overridden_mode,
        )
        if previous.is_unlocked and not state.is_unlocked:
            self._outbox.emit_event("locked")
        for alarm in sorted({*previous.alarms} ^ {*state.alarms}):
            self._outbox.emit_event("alarm" if alarm in state.alarms else "alarm_cleared", alarm)
        self._authenticator.report_lockouts(now)
