"""From the readers' attempts to a person who may enter: the factors, and each reader's lockout."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from device.access import signals
from device.access.authorization import AccessContext, authorize_access, check_code_expiry
from device.access.config import ControllerConfig
from device.access.lockout import Lockout, LockoutState
from device.access.outbox import Outbox
from device.domain.denial import DenialReason
from device.domain.events import Attempt, AuthenticationFailed, BiometricMatch, CredentialRead, ReaderName
from device.domain.hours import Hours, override_hours
from device.domain.person import Person

_UNKNOWN_REASONS = {"card": DenialReason.UNKNOWN_CARD, "code": DenialReason.UNKNOWN_CODE}


class Grant(NamedTuple):
    person: Person
    factors: str  # such as "card", or "card and iris"
    has_biometric: bool


class Claim(NamedTuple):
    """A card or code whose holder's biometric must follow."""

    person: Person
    kind: str

    def is_held_by(self, person: Person) -> bool:
        """`person` is a later record of the same person, who may have lost the card or code since."""
        return (
            self.person.card == person.card
            if self.kind == "card"
            else self.person.code_expires == person.code_expires
        )


class Authenticator:
    def __init__(
        self,
        config: ControllerConfig,
        lockouts: Mapping[ReaderName, LockoutState],
        outbox: Outbox,
        now: float,
    ) -> None:
        self.lockouts: dict[ReaderName, Lockout] = {
            "camera": Lockout(config.lockout, lockouts.get("camera", LockoutState()), now),
            "card reader": Lockout(config.lockout, lockouts.get("card reader", LockoutState()), now),
        }
        if not config.has_card_reader:
            self.lockouts["card reader"].reset_failures()
        self.claim: Claim | None = None
        self.claim_count = 0
        self._claim_deadline = -math.inf
        self._timeout_seconds = config.biometric_timeout_seconds
        self._hours_override = config.access.parse_hours()
        self._reported_lockouts: set[ReaderName] = set()
        self._outbox = outbox

    def check_timeout(self, now: float) -> None:
        if self.claim and now >= self._claim_deadline:
            self._outbox.emit_denial(DenialReason.BIOMETRIC_TIMEOUT, self.claim.person)
            self.claim = None

    def decide_attempt(self, attempt: Attempt, context: AccessContext, now: float) -> Grant | None:
        """Return None after emitting a denial, or while a second factor is awaited."""
        match attempt:
            case CredentialRead():
                return self._decide_credential(attempt, context, now)
            case BiometricMatch():
                return self._decide_match(attempt, context, now)
            case AuthenticationFailed(reason, person, counts_for_lockout):
                if counts_for_lockout:
                    self.lockouts["camera"].record_failure(now)
                    self._take_claim(person)  # each read of a card buys one attempt
                self._outbox.emit_denial(reason, person)
        return None

    def reset_lockouts(self, actor: str | None) -> None:
        failure_count = sum(lockout.failure_count for lockout in self.lockouts.values())
        self._outbox.emit_event("notice", f"lockout cleared; failed attempts: {failure_count}", actor=actor)
        for lockout in self.lockouts.values():
            lockout.reset_failures()

    def report_lockouts(self, now: float) -> None:
        """Emit an event for each lockout that has started or ended since the last call."""
        for reader, lockout in self.lockouts.items():
            suffix = "" if reader == "camera" else f" at the {reader}"
            if lockout.is_active(now) and reader not in self._reported_lockouts:
                self._reported_lockouts.add(reader)
                reason = f"{lockout.duration_seconds:g} s, after {lockout.failure_count} failed attempts"
                self._outbox.emit_event("lockout", reason + suffix)
            elif not lockout.is_active(now) and reader in self._reported_lockouts:
                self._reported_lockouts.remove(reader)
                self._outbox.emit_event("lockout_ended", suffix.strip())

    def _decide_credential(self, read: CredentialRead, context: AccessContext, now: float) -> Grant | None:
        person, lockout = read.person, self.lockouts["card reader"]
        reason: DenialReason | None
        if lockout.is_active(now):
            reason = DenialReason.LOCKED_OUT
        elif not person:
            lockout.record_failure(now)
            reason = _UNKNOWN_REASONS[read.kind]
        elif not (reason := self._authorize_person(person, read.stored_hours, read.kind, context)):
            if self._timeout_seconds is None:
                lockout.reset_failures()
                return Grant(person, read.kind, has_biometric=False)
            reason = self._open_claim(Claim(person, read.kind), now, self._timeout_seconds)
        if reason:
            self._outbox.emit_denial(reason, person, card=None if person else read.card)
        return None

    def _decide_match(self, match: BiometricMatch, context: AccessContext, now: float) -> Grant | None:
        person, claim = match.person, self._take_claim(match.person)
        reason: DenialReason | None
        if self.lockouts["camera"].is_active(now):
            reason = DenialReason.LOCKED_OUT
        elif self._timeout_seconds is not None and not (claim and claim.is_held_by(person)):
            reason = DenialReason.CARD_REQUIRED
        else:
            reason = self._authorize_person(person, match.stored_hours, claim and claim.kind, context)
        if reason:
            self._outbox.emit_denial(reason, person)
            return None
        self.lockouts["camera"].reset_failures()
        if not claim:
            return Grant(person, match.factors, has_biometric=True)
        self.lockouts["card reader"].reset_failures()
        return Grant(person, f"{claim.kind} and {match.factors}", has_biometric=True)

    def _authorize_person(
        self, person: Person, stored_hours: Hours, kind: str | None, context: AccessContext
    ) -> DenialReason | None:
        reason = authorize_access(person, override_hours(stored_hours, self._hours_override), context)
        return reason or (check_code_expiry(person, context) if kind == "code" else None)

    def _open_claim(self, claim: Claim, now: float, timeout_seconds: float) -> DenialReason | None:
        if self.lockouts["camera"].is_active(now):
            return DenialReason.LOCKED_OUT
        if not claim.person.modalities:
            return DenialReason.NO_BIOMETRIC
        self.claim, self._claim_deadline = claim, now + timeout_seconds
        self.claim_count += 1
        self._outbox.play_pattern(signals.ACKNOWLEDGED)
        return None

    def _take_claim(self, person: Person | None) -> Claim | None:
        """A result about someone else is from before the claim was made, and leaves it open."""
        if not (self.claim and person and self.claim.person.id == person.id):
            return None
        claim, self.claim = self.claim, None
        return claim
