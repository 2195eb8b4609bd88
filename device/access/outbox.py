"""What the controller's parts report during a step: door events, and a pattern of lights and sounds."""

from device.access import signals
from device.domain.denial import DenialReason, format_denial
from device.domain.events import DoorEvent, EventKind
from device.domain.person import Person
from device.domain.pin_roles import OutputRole
from device.domain.time import ClockReading


class Outbox:
    def __init__(self, clock: ClockReading) -> None:
        self.clock = clock  # of the current step
        self._events: list[DoorEvent] = []
        self._pattern, self._pattern_started_at = signals.NO_PATTERN, clock.monotonic_time

    def emit_event(
        self,
        kind: EventKind,
        reason: str = "",
        person: Person | None = None,
        *,
        card: int | None = None,
        reason_code: DenialReason | None = None,
        actor: str | None = None,
    ) -> None:
        name, person_id = (person.name, person.id) if person else (None, None)
        times = self.clock.unix_time, self.clock.monotonic_time
        self._events.append(DoorEvent(kind, *times, name, reason, card, person_id, reason_code, actor))

    def emit_denial(
        self,
        reason: DenialReason,
        person: Person | None,
        *,
        card: int | None = None,
        actor: str | None = None,
    ) -> None:
        text = format_denial(reason, person)
        self.emit_event("denied", text, person, card=card, reason_code=reason, actor=actor)
        self.play_pattern(signals.DENIED)

    def play_pattern(self, pattern: signals.SignalPattern) -> None:
        self._pattern, self._pattern_started_at = pattern, self.clock.monotonic_time

    def drain_events(self) -> list[DoorEvent]:
        events, self._events = self._events, []
        return events

    def get_pattern_outputs(self) -> dict[OutputRole, bool]:
        """Return only the outputs that are on."""
        elapsed_seconds = self.clock.monotonic_time - self._pattern_started_at
        return {output: True for output, start, end in self._pattern if start <= elapsed_seconds < end}
