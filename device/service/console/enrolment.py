"""The requests of the Enrolment pages. The capture itself is the button's, with its PAD."""

from datetime import timedelta
from itertools import takewhile

from device.console import requests
from device.console.views import EnrolmentView
from device.domain.errors import EarisError
from device.domain.events import GRANT_EVENTS, EnrolmentRequest, EnrolmentWindowRequest
from device.domain.log_entry import LogEntry
from device.domain.modality import Modality
from device.domain.text import normalise_text
from device.domain.time import get_utc_time
from device.operations.people import change_people
from device.service.console.context import Door
from device.service.console.people import get_person
from device.service.site_status import wait_for_confirmations
from device.storage.roster import Roster

_SEARCHED_ENTRY_COUNT = 50
_SEARCHED_DURATION = timedelta(hours=1)  # at a site, where this door's entries may be few among many
_BUSY_MESSAGE = "another enrolment is under way at this door; wait for it to end, which takes under a minute"


def handle_enrolment_request(door: Door, actor: str, request: requests.EnrolmentRequest) -> object:
    if isinstance(request, requests.StopEnrolment):
        state = door.control_loop.get_state()
        if (state.mode, state.enrolment_count) != ("enrolling", request.number):
            raise EarisError("that enrolment has already ended")
        door.control_loop.apply_request(EnrolmentWindowRequest(0, actor=actor))
        return None
    with door.open_roster(actor) as roster:
        if isinstance(request, requests.StartEnrolment):
            return _start_enrolment(door, roster, actor, request)
        return _read_enrolment(door, roster, request)


def _start_enrolment(door: Door, roster: Roster, actor: str, request: requests.StartEnrolment) -> int:
    person, previous = get_person(roster, request.person_id), door.control_loop.get_state()
    if not (consent := normalise_text(request.consent)):
        raise EarisError("record how the person gave their consent")
    if previous.mode == "enrolling":
        raise EarisError(_BUSY_MESSAGE)
    is_administrator = person.administrator if _has_administrator(roster) else request.is_administrator
    values = {"consent": consent, "administrator": is_administrator}
    if changes := {name: value for name, value in values.items() if value != getattr(person, name)}:
        [person] = change_people(roster, [person.name], changes)
    state = door.control_loop.apply_request(EnrolmentRequest(person, actor, request.on_existing))
    if (state.enrolling_person_id, state.enrolment.actor) != (person.id, actor):
        raise EarisError(_BUSY_MESSAGE)
    return state.enrolment_count


def _read_enrolment(door: Door, roster: Roster, request: requests.GetEnrolment) -> EnrolmentView:
    state = door.control_loop.get_state()  # first, so that the log already has an enrolment that it reports
    with roster.database.begin_transaction(write=False):
        person, door_name = get_person(roster, request.person_id), roster.values.read_door_name()
        since = get_utc_time() - _SEARCHED_DURATION if door_name else None
        entries = roster.log.search_entries(door=door_name, since=since, limit=_SEARCHED_ENTRY_COUNT)
        has_administrator = _has_administrator(roster)
    later = takewhile(lambda each: (each.event, each.person_id) != ("enrolled", person.id), reversed(entries))
    attempts = [each for each in later if _is_biometric_attempt(each)]
    is_stored = state.enrolment_count == request.number and state.enrolment.is_stored
    confirmations = (
        wait_for_confirmations(door.state_directory) if is_stored and roster.site.is_member() else None
    )
    modalities = [*door.config.recognition.modalities]
    return EnrolmentView(person, state, modalities, has_administrator, attempts, confirmations)


def _has_administrator(roster: Roster) -> bool:
    return any(each.modalities for each in roster.list_unsuspended_administrators())


def _is_biometric_attempt(entry: LogEntry) -> bool:
    if entry.event in GRANT_EVENTS:  # its detail lists the factors
        return any(modality in entry.detail.split() for modality in Modality)
    return entry.event in ("denied", "retake")
