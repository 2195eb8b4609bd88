"""The requests that resolve a reported duplicate."""

from device.console import requests
from device.console.views import PersonOutcome
from device.domain.errors import EarisError
from device.operations.duplicates import combine_people, separate_person
from device.service.console.people import get_person
from device.storage.roster import Roster

_STALE_MESSAGE = "nothing was done, as this person's duplicates have just changed; look at them again"


def handle_duplicate_request(roster: Roster, request: requests.DuplicateRequest) -> PersonOutcome:
    person = get_person(roster, request.person_id)
    if isinstance(request, requests.CombinePeople):
        if request.other_id not in roster.states.read_state(person.id).linked_ids:
            raise EarisError(_STALE_MESSAGE)
        person = combine_people(roster, person.name, get_person(roster, request.other_id).name)
    else:
        with roster.database.begin_transaction():
            if set(request.shown_ids) != set(roster.states.read_state(person.id).linked_ids):
                raise EarisError(_STALE_MESSAGE)
            person = separate_person(roster, person.name)
    return PersonOutcome(person.name, person_id=person.id, is_suspended=person.suspended)
