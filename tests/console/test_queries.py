"""What the pages compute: pages of people, the week's grid and the chart's counts."""

import random
from collections import Counter
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from device.console.pages.hours import compute_week
from device.console.requests import ListPeople, LogFilter, SearchLog
from device.console.views import PAGE_SIZE
from device.domain.errors import EarisError
from device.domain.log_entry import LogEntry
from device.domain.schedule import parse_schedule
from device.domain.time import get_utc_time
from device.operations.people import add_person, create_person, remove_person
from device.operations.selection import PersonFilter, read_local_date, select_people
from device.service.console.log import LogPages
from device.service.console.people import EXPIRING_DAYS, handle_people_request
from device.storage.door_values import TIME_ZONE_KEY
from device.storage.person_query import SEARCH_INDEX, SEARCH_INDEX_NAME


def list_all_pages(roster, **conditions):
    people = []
    for page_index in range(10):
        view = handle_people_request(roster, ListPeople(page_index=page_index, **conditions))
        people += view.people
        if not view.has_next_page:
            break
    return people


def test_pages_of_people_agree_with_device_list(roster):
    rng, today = random.Random(0), date.today()
    words = ["suspended", "valid_until", "group", "staff", "Émile", "100%", "a_b", "modalities"]
    with roster.database.begin_transaction():
        for index in range(2 * PAGE_SIZE + 1):
            create_person(
                roster,
                f"{rng.choice(words)} {index}",
                group=rng.choice([None, "staff", "staff 2", "suspended"]),
                consent=rng.choice([None, *words]),
                suspended=rng.random() < 0.3,
                valid_until=rng.choice([None, *(today + timedelta(days) for days in (-1, 0, 30, 31))]),
            )
        create_person(roster, "group", group="staff")
    for conditions, expected in [
        ({}, PersonFilter()),
        ({"status": "unenrolled"}, PersonFilter()),
        ({"text": "ÉMILE"}, PersonFilter(name_part="émile")),
        ({"text": "%"}, PersonFilter(name_part="%")),
        ({"group": "staff"}, PersonFilter(group="staff")),
        ({"status": "suspended"}, PersonFilter(is_suspended=True)),
        ({"status": "expired", "group": "staff"}, PersonFilter(is_expired=True, group="staff")),
        ({"status": "expiring"}, PersonFilter(expires_by=today + timedelta(EXPIRING_DAYS))),
    ]:
        assert list_all_pages(roster, **conditions) == select_people(roster, expected) != [], conditions


def test_group_filter_finds_each_of_two_concurrent_groups(roster):
    ada = replace(add_person(roster, "Ada", group="staff"), other_groups=("cleaners", "night"))
    roster.states.save_person(ada, roster.states.read_state(ada.id))
    for group, expected in [("staff", [ada]), ("cleaners", [ada]), ("night", [ada]), ("Ada", [])]:
        assert list_all_pages(roster, group=group) == expected, group


def test_index_with_an_outdated_definition_is_replaced(roster):
    roster.database.execute_statement(f"CREATE INDEX {SEARCH_INDEX_NAME} ON records (folded_name)")
    list_all_pages(roster)
    [(sql,)] = roster.database.fetch_rows("SELECT sql FROM sqlite_schema WHERE name = ?", SEARCH_INDEX_NAME)
    assert sql.endswith(SEARCH_INDEX)


def test_enrolled_people_are_not_listed_as_unenrolled(enrolled_roster):
    person = add_person(enrolled_roster, "Cy")
    assert list_all_pages(enrolled_roster, status="unenrolled") == [person]


def test_erasure_leaves_nothing_in_the_indexes(roster):
    list_all_pages(roster)
    with roster.database.begin_transaction():
        for index in range(300):
            create_person(roster, f"person {index * 7 % 300:03}", group=f"g{index * 7 % 300:03}x")
    for number in range(0, 300, 30):
        remove_person(roster, f"person {number:03}")
        content = roster.database.path.read_bytes()
        assert (b"person %03d" % number in content, b"g%03dx" % number in content) == (False, False)


def test_search_finds_a_card(roster):
    person = add_person(roster, "Ada", card=12 << 16 | 3456)
    assert list_all_pages(roster, text="12:3456") == [person]


def test_week_shows_overnight_periods_and_the_intersection_of_concurrent_schedules():
    night = parse_schedule("", ["sun 22:00-02:00 next day", "mon 01:00-03:00", "holiday 10:00-11:30"])
    week = compute_week([night])
    assert week == {day: [] for day in week} | {
        "Mon": [(0, 180)],
        "Sun": [(1320, 1440)],
        "Holiday": [(600, 690)],
    }
    assert compute_week([night, parse_schedule("", ["mon 02:30-24:00"])])["Mon"] == [(150, 180)]


def test_chart_counts_each_event_once_in_the_doors_time_zone(roster):
    roster.values.write_value(TIME_ZONE_KEY, "Asia/Kathmandu")
    pages, rng, expected, zone = LogPages(), random.Random(0), Counter(), ZoneInfo("Asia/Kathmandu")
    midnight = datetime.combine(read_local_date(roster), time.min, zone)
    for _ in range(6):
        times = [midnight - timedelta(rng.choice([0, 1, 40]), rng.uniform(-300, 300)) for _ in range(150)]
        entries = [
            LogEntry(each, rng.choice(["denied"] * 20 + ["retake", "granted"]), None, "") for each in times
        ]
        roster.log.add_entries(entries, coalesce=True)  # a repeat raises the count of an earlier row
        expected.update((each.time.date(), each.event) for each in entries)
        days = pages.read_page(roster, SearchLog(LogFilter())).days
        totals = [sum(each.total_count for each in days), sum(each.denial_count for each in days)]
        recent = {key: count for key, count in expected.items() if key[0] >= days[0].day}
        assert totals == [sum(recent.values()), sum(recent[key] for key in recent if key[1] == "denied")]
        assert [each.grant_count for each in days] == [expected[each.day, "granted"] for each in days]


def test_log_filters_combine_and_page(roster):
    ada, now = add_person(roster, "Ada"), get_utc_time()
    add_person(roster, "Adam")
    roster.log.add_entries(
        LogEntry(now - timedelta(days), "granted", "Ada", "", ada.id) for days in range(60, 0, -1)
    )

    def read_page(page_index=0, **conditions):
        return LogPages().read_page(roster, SearchLog(LogFilter(**conditions), page_index))

    assert [len(read_page(index, event="granted").entries) for index in (0, 1)] == [PAGE_SIZE, 10]
    day = (now - timedelta(3)).astimezone().date()
    assert [each.time for each in read_page(person="ada", since=day, until=day).entries] == [
        now - timedelta(3)
    ]
    assert [each.event for each in read_page(person="dam", since=date.min, until=date.max).entries] == [
        "added"
    ]
    for text, message in [("Ad", "several names"), ("Bo", "nobody's name")]:
        with pytest.raises(EarisError, match=message):
            read_page(person=text)
