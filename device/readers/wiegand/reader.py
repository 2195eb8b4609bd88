"""The card reader's loop: it waits for frames, finds their holder, and posts the result to the controller."""

from pathlib import Path

from device.domain.denial import DenialReason
from device.domain.events import (
    AuthenticationFailed,
    ComponentStatus,
    CredentialRead,
    CredentialUnreadable,
    DoorPort,
    ReaderEvent,
)
from device.domain.faults import create_fault_status
from device.hardware.clock import Clock
from device.hardware.edges import Edge, EdgeSource
from device.operations.guest_codes import find_code_holder
from device.readers.wiegand.frames import FRAME_GAP_SECONDS, Card, InvalidFrame, Key, decode_edges
from device.readers.wiegand.keypad import Keypad
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster

COMPONENT = "card reader"
IDLE_TIMEOUT_SECONDS = 0.25
MAX_EDGE_COUNT = 1000  # a line that never pauses is noise


class CardReader:
    def __init__(self, source: EdgeSource, state_directory: Path, door: DoorPort, clock: Clock) -> None:
        self._source, self._state_directory, self._door, self._clock = source, state_directory, door, clock
        self._roster: Roster | None = None
        self._keypad = Keypad()

    def run_step(self) -> None:
        """Handle the next frames. An exception is a fault, which lasts until the roster can be read."""
        self._clock.sleep_for(0)  # raises once the service stops
        try:
            for frame in decode_edges(self._read_until_pause()):
                if event := self._interpret_frame(frame):
                    self._door.post_event(event)
            if COMPONENT in self._door.get_state().faults:
                self._open_roster().hours.read_hours()
                self._door.post_event(ComponentStatus(COMPONENT))
        except Exception as error:  # the door stays locked
            self._door.post_event(create_fault_status(COMPONENT, error))
            self._clock.sleep_for(IDLE_TIMEOUT_SECONDS)
            self._keypad = Keypad()

    def close(self) -> None:
        if self._roster:
            self._roster.close()

    def _open_roster(self) -> Roster:
        self._roster = self._roster or Roster(
            self._state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS
        )
        return self._roster

    def _read_until_pause(self) -> list[Edge]:
        edges = self._source.read_edges(IDLE_TIMEOUT_SECONDS)
        while 0 < len(edges) < MAX_EDGE_COUNT and (later := self._source.read_edges(FRAME_GAP_SECONDS)):
            edges += later
        return edges

    def _interpret_frame(self, frame: Card | Key | InvalidFrame) -> ReaderEvent | None:
        if isinstance(frame, Key):
            digits = self._keypad.press_key(frame.character, self._clock.get_monotonic_time())
            return self._look_up_credential(digits) if digits else None
        self._keypad = Keypad()
        if isinstance(frame, Card):
            return self._look_up_credential(frame)
        return CredentialUnreadable(f"{COMPONENT}: {frame.reason}")

    def _look_up_credential(self, credential: Card | str) -> CredentialRead | AuthenticationFailed:
        roster = self._open_roster()
        with roster.database.begin_transaction(write=False):
            if isinstance(credential, Card):
                return _look_up_card(roster, credential.number)
            return CredentialRead("code", find_code_holder(roster, credential), roster.hours.read_hours())


def _look_up_card(roster: Roster, card: int) -> CredentialRead | AuthenticationFailed:
    """Earlier formats let two people share a card, and one of them may be suspended."""
    candidates = filter(None, [roster.find_by_card(card), *roster.list_people_in_conflict()])
    holders = {person for person in candidates if person.card == card}  # the index has no checksum
    if len(holders) > 1:
        return AuthenticationFailed(DenialReason.SHARED_CARD, counts_for_lockout=False)
    return CredentialRead("card", next(iter(holders), None), roster.hours.read_hours(), card)
