"""The console at a door of a site."""

import csv
import html
import io
import re
from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from device.console.client import call_service
from device.console.requests import GetEnrolment, LogFilter, SearchLog
from device.console.views import PAGE_SIZE
from device.domain.log_entry import LogEntry
from device.domain.person_state import Link
from device.domain.time import get_utc_time
from device.operations.duplicates import mark_duplicates
from device.operations.hours import set_doors, set_schedule
from device.operations.people import add_person, change_person, remove_person
from device.service.access_mode import set_site_lockdown
from device.service.console import door as door_requests
from device.service.console import log
from tests.console.site import EVICTED_NAME, MARKUP_DOOR_NAME, SITE_TABLE, FakeSite
from tests.console.support import create_door, get_text, open_roster


@pytest.fixture
def stopped_door():
    with create_door("tls = false\nremote_unlock = true", tables=SITE_TABLE) as door:
        yield door


@pytest.fixture
def site(stopped_door, monkeypatch):
    return FakeSite(stopped_door, monkeypatch)


@pytest.fixture
def door(stopped_door, site):
    with stopped_door.run_service():
        yield stopped_door


@pytest.fixture
def roster(stopped_door, site):
    with open_roster(stopped_door) as roster:
        yield roster


def list_banners(response):
    matches = re.findall(r'class="banner (\w+)" role="\w+">(.*?)</p>', response.text, re.DOTALL)
    return [(kind, html.unescape(text)) for kind, text in matches]


def read_hidden_fields(response, action):
    """Return those of the first form with this action."""
    form = re.search(f'action="{action}".*?</form>', response.text, re.DOTALL)[0]
    fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)
    return {name: html.unescape(value) for name, value in fields}


def add_duplicates(roster, **other_fields):
    person, other = add_person(roster, "Ada"), add_person(roster, "A. Lovelace", **other_fields)
    mark_duplicates(roster, {(person.id, other.id): Link.MATCHED})
    return f"/people/{person.id}", other


def test_log_has_a_door_column_and_filter(door, owner, roster):
    ada, now = add_person(roster, "Ada"), get_utc_time()
    roster.log.merge_entries(
        LogEntry(now, "granted", "Ada", "card", ada.id, door=name)
        for name in ("back", MARKUP_DOOR_NAME, EVICTED_NAME)
    )
    for path in ("/", "/log", f"/people/{ada.id}"):
        response = owner.get(path)
        assert f"granted {MARKUP_DOOR_NAME} Ada" in get_text(response), path
        assert ("added front Ada" in get_text(response), "<img src=x" in response.text) == (True, False)
    text = get_text(owner.get("/log", params={"door": MARKUP_DOOR_NAME}))
    assert (text.count("Ada"), f"Door Any back front {EVICTED_NAME} x" in text) == (1, True)
    assert "selected>back" in owner.get("/log?door=back&person=nobody").text
    [row] = csv.DictReader(io.StringIO(owner.get("/log.csv?door=back").content.decode("utf-8-sig")))
    assert (row["door"], row["person"]) == ("back", "Ada")


def test_late_entries_are_paged_and_counted_by_their_time(roster, monkeypatch):
    monkeypatch.setattr(log, "_CHUNK_ENTRY_COUNT", 7)
    pages, now = log.LogPages(), get_utc_time()
    entries = [LogEntry(now - timedelta(hours=index), "denied", None, "") for index in range(240)]

    def read_page(page_index=0):
        return pages.read_page(roster, SearchLog(LogFilter(), page_index))

    roster.log.add_entries(entries[::2])
    read_page()
    roster.log.merge_entries(replace(each, door="back") for each in entries[1::2])
    listed = [each.time for index in range(240 // PAGE_SIZE + 1) for each in read_page(index).entries]
    assert listed == [each.time for each in entries]
    dates = [each.time.astimezone().date() for each in entries]
    assert [each.denial_count for each in read_page().days] == [dates.count(d.day) for d in read_page().days]

    roster.log.merge_entries([replace(entries[1], door="back", count=11, last_time=now)])
    monkeypatch.setattr(log, "SITE_RECOUNT_SECONDS", 0)
    assert sum(each.denial_count for each in read_page().days) == 250


def test_another_doors_attempt_is_not_the_test_of_an_enrolment(door, owner, roster):
    ada = add_person(roster, "Ada")
    roster.log.record_change("enrolled", ada)
    roster.log.record_change("retake", detail="focus")
    roster.log.merge_entries([LogEntry(get_utc_time(), "granted", "Ada", "iris", ada.id, door="back")])
    view = call_service(door.config.console.socket, owner.client.cookies["earis"], GetEnrolment(ada.id))
    assert [each.event for each in view.attempts] == ["retake"]


def test_door_page_shows_the_first_steps_each_doors_lag_and_the_server(owner, site, roster):
    text = get_text(owner.get("/"))
    assert "Nobody can enter yet. Anyone at the site's other doors" in text
    assert f"This door front Server Connected back up to date {MARKUP_DOOR_NAME} up to date" in text
    add_person(roster, "Ada")
    site.cut_off_door("back")
    text = get_text(owner.get("/door/status"))
    assert "Nobody can enter yet" not in text
    assert ("back cut off 3 changes behind" in text, "may admit revoked people" in text) == (True, True)
    site.connection_fault = "timeout"
    assert "Server not connected timeout" in get_text(owner.get("/"))


def test_site_lockdown_overrides_the_doors_own_controls(door, owner, monkeypatch):
    owner.submit_form("/door/mode", mode="lockdown", shown_mode="normal")
    response = owner.submit_form("/door/site-lockdown", is_active="true")
    assert "Mode Lockdown of the whole site, and of this door" in get_text(response)
    assert ("/door/mode" in response.text, "/door/unlock" in response.text) == (False, False)
    for path, mode in [("/door/unlock", ""), ("/door/mode", "open"), ("/door/mode", "normal")]:
        [(kind, text)] = list_banners(owner.post_form(path, mode=mode, shown_mode="lockdown"))
        assert (kind, text.startswith("the site is in lockdown")) == ("error", True)
    response = owner.submit_form("/door/site-lockdown", is_active="false")
    assert ("warning", "This door stays in its own lockdown.") in list_banners(response)
    assert "already ended" in owner.post_form("/door/site-lockdown", is_active="false").text

    set_site_lockdown(door.state_directory, True)
    monkeypatch.setattr(door_requests, "_is_site_in_lockdown", lambda _: False)  # it begins after the check
    assert owner.post_form("/door/mode", mode="open", shown_mode="lockdown").status_code == 400
    assert not door.is_active("relay")


def test_each_replicated_change_says_which_doors_have_confirmed_it(owner, site, roster):
    path, other = add_duplicates(roster)
    confirmed = ("success", f"Confirmed by back, {MARKUP_DOOR_NAME}.")
    assert list_banners(owner.submit_form("/people/new", name="Bo")) == [("success", "Added Bo."), confirmed]
    site.cut_off_door("back")
    preview = owner.submit_form("/people/import", b"name\nCy\n")
    assert list_banners(preview) == []
    for action, fields in [
        ("/people/import/apply", read_hidden_fields(preview, "/people/import/apply")),
        (path, {"consent": "form"}),
        (f"{path}/suspend", {}),
        (f"{path}/resume", {}),
        (f"{path}/guest-code", {"duration": "1 day"}),
        (f"{path}/revoke-code", {}),
        (f"{path}/separate", {"shown_ids": other.id}),
        (f"{path}/erase", {}),
        ("/hours/add-group", {"group": "staff", "periods": "always"}),
        ("/hours/limit-doors", {"group": "staff", "doors": "back"}),
        ("/hours/delete-schedule", {"group": "staff"}),
        ("/hours/add-holidays", {"first_day": "2099-12-25"}),
        ("/door/site-lockdown", {"is_active": "true"}),
    ]:
        banners = list_banners(owner.submit_form(action, **fields))
        assert banners[-1] == ("warning", "Not yet confirmed by back."), action
    assert len(list_banners(owner.submit_form("/door/mode", mode="lockdown", shown_mode="lockdown"))) == 1
    assert len(list_banners(owner.post_form("/people/new", name="Bo"))) == 1


def test_group_is_limited_to_doors_and_no_stale_page_lifts_the_limit(owner, roster):
    set_schedule(roster, "staff", ["always"])
    ada = add_person(roster, "Ada", group="staff", card=1)
    page = owner.get("/hours")
    assert ("Doors: all" in get_text(page), EVICTED_NAME in page.text) == (True, False)
    stale_fields = read_hidden_fields(page, "/hours/limit-doors")
    assert "at least one door" in owner.post_form("/hours/limit-doors", **stale_fields).text
    assert "has no door" in owner.post_form("/hours/limit-doors", doors="roof", **stale_fields).text
    page = owner.submit_form("/hours/limit-doors", doors=["back", MARKUP_DOOR_NAME], **stale_fields)
    assert f"Doors: back , {MARKUP_DOOR_NAME} denied at this door" in get_text(page)
    for path in ("/people", f"/people/{ada.id}"):
        assert "Ada not at this door" in get_text(owner.get(path))

    owner.submit_form("/hours/schedule", group="staff", periods="mon 09:00-10:00")
    for action in ("/hours/limit-doors", "/hours/allow-all-doors"):
        assert "have just changed" in owner.post_form(action, doors="front", **stale_fields).text
    assert roster.hours.read_hours().doors == {"staff": ("back", MARKUP_DOOR_NAME)}
    owner.submit_form("/hours/allow-all-doors", **read_hidden_fields(page, "/hours/limit-doors"))
    assert "Ada active" in get_text(owner.get("/people"))

    set_doors(roster, "staff", [])  # as when two doors set disjoint limits
    page = owner.get("/hours")
    assert "Doors: none" in get_text(page)
    owner.submit_form("/hours/limit-doors", doors="front", **read_hidden_fields(page, "/hours/limit-doors"))
    assert roster.hours.read_hours().doors == {"staff": ("front",)}


def test_duplicates_restrictions_are_explained_and_never_saved_as_the_persons_own(owner, roster):
    path, other = add_duplicates(roster, suspended=True, group="staff", valid_until=date(2099, 1, 1))
    page = owner.get(path)
    assert "Ada suspended" in get_text(page)
    assert "A. Lovelace suspended group staff until 1 Jan 2099 Combine" in get_text(page)
    assert "The possible duplicate is not erased." in page.text
    assert "on the page of either" in owner.get("/").text
    shown = read_hidden_fields(page, path)
    assert (shown["shown_group"], shown["shown_valid_until"]) == ("", "")
    owner.submit_form(path, name="Ada", consent="form", **shown)
    banners = list_banners(owner.submit_form(f"{path}/resume"))
    assert (banners[0][0], banners[0][1].startswith("Ada stays suspended")) == ("warning", True)
    change_person(roster, other.name, suspended=False)
    assert "also limited by" in owner.submit_form(path, valid_until="2099-06-01").text

    assert "have just changed" in owner.post_form(f"{path}/separate", shown_ids="another").text
    owner.submit_form(f"{path}/separate", **read_hidden_fields(page, f"{path}/separate"))
    ada = roster.get_person("Ada")
    assert (ada.consent, ada.group, ada.valid_until, ada.suspended) == ("form", None, date(2099, 6, 1), False)
    assert "have just changed" in owner.post_form(f"{path}/combine", other_id=other.id).text


def test_combining_leads_to_the_record_that_remains(owner, roster):
    _, other = add_duplicates(roster, suspended=True)
    remaining, shown = sorted([roster.get_person("Ada"), other], key=lambda each: each.id)
    action = f"/people/{shown.id}/combine"
    response = owner.submit_form(action, **read_hidden_fields(owner.get(f"/people/{shown.id}"), action))
    assert (response.url.path, "Possible duplicate" in response.text) == (f"/people/{remaining.id}", False)
    assert [(each.name, each.suspended) for each in roster.list_people()] == [(shown.name, True)]
    assert list_banners(response)[-1][1].startswith("Confirmed by")


def test_duplicate_of_an_erased_person_can_only_be_separated(owner, roster):
    path, other = add_duplicates(roster)
    remove_person(roster, other.name)
    page = owner.get(path)
    assert ("A record that was erased" in page.text, "/combine" in page.text) == (True, False)
    assert "Ada suspended" in get_text(page) and "is not erased" not in page.text
    owner.submit_form(f"{path}/separate", **read_hidden_fields(page, f"{path}/separate"))
    assert not roster.get_person("Ada").suspended


def test_door_that_has_left_shows_no_site(owner, roster):
    roster.site.leave_site()
    assert list_banners(owner.submit_form("/people/new", name="Ada")) == [("success", "Added Ada.")]
    assert ("site-lockdown" in owner.get("/").text, 'name="door"' in owner.get("/log").text) == (False, False)
