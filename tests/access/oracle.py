"""The rules for the relay, the access mode and the lockouts, written independently of the controller.

It knows no schedule, and expects a lockout of constant duration.
"""

import math

from device.domain import events


class DoorOracle:
    def __init__(self, config, inputs):
        self.inputs, self._config = dict(inputs), config
        self.mode, self._mode_until = "normal", math.inf
        self._now = self._unix_time = 0
        self._entry_until = self._exit_until = self._claim_until = -math.inf
        self._claim = None
        self._lockouts = dict.fromkeys(["camera", "card reader"], (0, -math.inf))  # failures, end time

    @property
    def is_unlocked(self):
        return self.mode == "open" or self._now < max(self._entry_until, self._exit_until)

    def get_lockout(self, reader):
        failure_count, end_time = self._lockouts[reader]
        return failure_count, self._now < end_time

    def advance_time(self, clock):
        self._now, self._unix_time = clock.monotonic_time, clock.unix_time
        if self._now >= self._mode_until:
            self.mode, self._mode_until = "normal", math.inf
        if self._now >= self._claim_until:
            self._claim = None

    def apply_event(self, event, *, is_authorising):
        """Return "entry" or "enrolment" if the event completes the authentication of someone."""
        unlock_until = self._now + self._config.lock.unlock_seconds
        match event:
            case events.InputChanged(role, is_active) if self.inputs[role] != is_active:
                self.inputs[role] = is_active
                if (role, is_active) == ("exit_button", True) and self._config.lock.exit_button_unlocks:
                    self._exit_until = unlock_until
                elif (role, is_active) == ("door_contact", True):
                    self._entry_until = self._exit_until = -math.inf
            case events.UnlockRequest() if self.mode != "lockdown":
                self._entry_until = unlock_until
            case events.LockRequest():
                self._entry_until = self._exit_until = -math.inf
                self.mode = "normal" if self.mode == "open" else self.mode
            case events.AccessModeRequest(mode, seconds):
                self.mode, self._mode_until = (
                    mode,
                    self._now + (seconds or {"open": 3600}.get(mode, math.inf)),
                )
                self._entry_until = -math.inf if mode == "lockdown" else self._entry_until
            case events.LockoutResetRequest():
                self._reset_failures(*self._lockouts)
            case events.AuthenticationFailed(person=person, counts_for_lockout=True):
                self._record_failure("camera")
                self._take_claim(person)
            case events.BiometricMatch(person) if self._accept_match(person):
                if is_authorising and person.administrator:
                    return "enrolment"
                return self._admit_person(person, unlock_until)
            case events.CredentialRead(kind, person) if self._accept_credential(kind, person):
                return self._admit_person(person, unlock_until)
        return None

    def _accept_match(self, person):
        needs_card, has_claim = self._config.card_reader.require_biometric, False
        match self._take_claim(person):
            case "card", holder:
                has_claim = holder.card == person.card
            case "code", holder:
                has_claim = holder.code_expires == person.code_expires and self._is_code_valid(person)
        if self.get_lockout("camera")[1] or not self._is_authorized(person) or needs_card != has_claim:
            return False
        self._reset_failures("camera", *["card reader"] * needs_card)
        return True

    def _accept_credential(self, kind, person):
        if self.get_lockout("card reader")[1]:
            return False
        if person is None:
            self._record_failure("card reader")
            return False
        if not self._is_authorized(person) or (kind == "code" and not self._is_code_valid(person)):
            return False
        if not self._config.card_reader.require_biometric:
            self._reset_failures("card reader")
            return True
        if person.modalities and not self.get_lockout("camera")[1]:
            self._claim = kind, person
            self._claim_until = self._now + self._config.card_reader.biometric_within_seconds
        return False

    def _admit_person(self, person, unlock_until):
        if self._config.osdp:
            return None if person.card is None else "entry"
        self._entry_until = unlock_until
        return "entry"

    def _is_authorized(self, person):
        return not (person.suspended or person.group or self.inputs["tamper"] or self.mode == "lockdown")

    def _is_code_valid(self, person):
        return person.code_expires is not None and self._unix_time < person.code_expires.timestamp()

    def _take_claim(self, person):
        claim = self._claim if self._claim and person and person.id == self._claim[1].id else None
        self._claim = None if claim else self._claim
        return claim

    def _record_failure(self, reader):
        failure_count, lockout = self._lockouts[reader][0] + 1, self._config.lockout
        end_time = self._now + lockout.seconds if failure_count >= lockout.failures else -math.inf
        self._lockouts[reader] = failure_count, end_time

    def _reset_failures(self, *readers):
        self._lockouts |= dict.fromkeys(readers, (0, -math.inf))
