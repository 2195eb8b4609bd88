"""The requests of the People pages."""

import time
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from device.console import requests
from device.console.requests import PERSON_TEXT_FIELDS, RefusalError
from device.console.views import PAGE_SIZE, Outcome, PeopleView, PersonOutcome, PersonView, ReportView
from device.domain.errors import EarisError, EnrolmentError
from device.domain.person import Person
from device.operations import guest_codes, people
from device.operations.conflicts import list_card_warnings, read_own_record
from device.operations.groups import list_group_warnings, list_scheduled_groups
from device.operations.parsing.cards import parse_card
from device.operations.parsing.fields import FieldParser
from device.operations.report import create_report, list_report_rows
from device.operations.selection import read_local_date
from device.service.control_socket import request_unknown_card
from device.storage.page_indexes import create_page_indexes
from device.storage.person_query import PersonQuery
from device.storage.roster import Roster

HISTORY_ENTRY_COUNT = 10
EXPIRING_DAYS = 30


def handle_people_request(roster: Roster, request: requests.PeopleRequest) -> object:
    match request:
        case requests.ListPeople():
            return _list_people(roster, request)
        case requests.GetPerson(person_id):
            return _read_person(roster, person_id)
        case requests.GetReport(person_id):
            report = create_report(roster, name := get_person(roster, person_id).name)
            return ReportView(
                name, [*list_report_rows(report, roster.values.read_time_zone())], len(report.log)
            )
        case requests.SavePerson(person_id, values):
            return _save_person(roster, person_id, values)
        case requests.ErasePerson(person_id):
            people.remove_person(roster, get_person(roster, person_id).name)
        case requests.GetUnknownCard():
            return request_unknown_card(roster.database.path.parent)
        case requests.IssueGuestCode(person_id, duration_seconds):
            with roster.database.begin_transaction():  # an unknown name would be added
                name = get_person(roster, person_id).name
                return Outcome(guest_codes.issue_guest_code(roster, name, time.time() + duration_seconds)[1])
        case requests.RevokeGuestCode(person_id):
            guest_codes.revoke_guest_code(roster, get_person(roster, person_id).name)
    return None


def get_person(roster: Roster, person_id: str) -> Person:
    if person := roster.find_by_id(person_id):
        return person
    raise RefusalError("not_found", "there is no such person; they may have been erased")


def _list_people(roster: Roster, request: requests.ListPeople) -> PeopleView:
    create_page_indexes(roster.database)
    with roster.database.begin_transaction(write=False):
        today = read_local_date(roster)
        query = _create_status_query(request.status, today)._replace(
            name_part=request.text, group=request.group
        )
        found = roster.search_people(query, request.page_index * PAGE_SIZE, PAGE_SIZE + 1)
        page = found[:PAGE_SIZE]
        if not request.page_index and (holder := _find_card_holder(roster, request.text)):
            page = [holder, *(each for each in page if each != holder)]
        groups = sorted(list_scheduled_groups(roster))
        excluded_groups = _select_excluded_groups(roster, page)
        return PeopleView(page, len(found) > PAGE_SIZE, roster.count_people(), groups, today, excluded_groups)


def _select_excluded_groups(roster: Roster, listed: Iterable[Person]) -> set[str]:
    hours, groups = roster.hours.read_hours(), {group for each in listed for group in each.groups}
    return {group for group in groups if not hours.is_group_admitted(group)}


def _create_status_query(status: requests.PersonStatus | None, today: date) -> PersonQuery:
    match status:
        case "suspended" | "administrator" | "unenrolled":
            return PersonQuery(flag=status)
        case "expired":
            return PersonQuery(last_days=(date.min, today - timedelta(1)))
        case "expiring":
            return PersonQuery(last_days=(today, today + timedelta(EXPIRING_DAYS)))
    return PersonQuery()


def _find_card_holder(roster: Roster, text: str) -> Person | None:
    try:
        return roster.find_by_card(parse_card(text.strip()))
    except EnrolmentError:
        return None


def _read_person(roster: Roster, person_id: str | None) -> PersonView:
    with roster.database.begin_transaction(write=False):
        groups, today = sorted(list_scheduled_groups(roster)), read_local_date(roster)
        if person_id is None:
            return PersonView(None, [], groups, today)
        person = get_person(roster, person_id)
        entries = people.find_log_entries(roster, person.name, limit=HISTORY_ENTRY_COUNT)[::-1]
        others = {key: roster.find_by_id(key) for key in roster.states.read_state(person_id).linked_ids}
        duplicates = {key: each and read_own_record(roster, each) for key, each in others.items()}
        own_record = read_own_record(roster, person) if duplicates else person
        excluded_groups = _select_excluded_groups(roster, [person])
        return PersonView(person, entries, groups, today, excluded_groups, own_record, duplicates)


def _save_person(roster: Roster, person_id: str | None, values: Mapping[str, str | bool]) -> PersonOutcome:
    parser = FieldParser(read_local_date(roster))
    changes = {name: _parse_value(parser, name, value) for name, value in values.items()}
    warnings = list_card_warnings(roster, get_person(roster, person_id), changes) if person_id else []
    if person_id is None:
        person = people.add_person(roster, str(changes.pop("name", "")), **changes)
    elif changes:
        [person] = people.change_people(roster, [get_person(roster, person_id).name], changes)
    else:
        person = get_person(roster, person_id)
    warnings += _list_duplicate_warnings(roster, person) + list_group_warnings(roster, person.groups)
    return PersonOutcome(person.name, warnings, person_id=person.id, is_suspended=person.suspended)


def _list_duplicate_warnings(roster: Roster, person: Person) -> list[str]:
    own_record = read_own_record(roster, person)
    if person.suspended and not own_record.suspended:
        effect = "stays suspended, as a possible duplicate is suspended or erased"
    elif person != own_record:
        effect = "is also limited by the group or dates of a possible duplicate"
    else:
        return []
    return [f"{person.name} {effect}. Change that record too, or combine or separate the two."]


def _parse_value(parser: FieldParser, field_name: str, value: str | bool) -> object:
    match field_name, value:
        case ("name", str()) | ("suspended" | "administrator", bool()):
            return value
        case _, str(text) if field_name in PERSON_TEXT_FIELDS:
            return parser.parse_field(field_name, text) if text.strip() else None
    raise EarisError(f"the field {field_name!r} cannot be set to {value!r}")
