import csv
import json
from datetime import datetime

import pytest

from device.domain.log_entry import LogEntry
from device.storage.roster import Roster


@pytest.fixture
def device_with_log(device):
    with Roster(device.state_directory) as roster:
        roster.log.add_entries(
            [
                LogEntry(datetime(2027, 3, 1, 8), "granted", "Zoë", "iris"),
                LogEntry(datetime(2027, 3, 2, 23, 59), "denied", None, "100% unlike \x1b[2J"),
                LogEntry(datetime(2027, 3, 3), "granted", '=HYPERLINK("x")', "ear"),
            ]
        )
    return device


@pytest.mark.parametrize(
    ("options", "details"),
    [
        (["ZOË"], ["iris"]),
        (["%"], ["100%"]),
        (["--person", "zoë"], ["iris"]),
        (["--event", "granted"], ["iris", "ear"]),
        (["--event", "granted", "--last", "1"], ["ear"]),
        (["--since", "2027-03-02", "--until", "2027-03-02"], ["100%"]),
        (["--until", "2027-03-01 07:00"], []),
    ],
)
def test_filters_select_entries(device_with_log, options, details):
    lines = device_with_log("log", "--json", *options).splitlines()
    assert [json.loads(line)["detail"].split()[0] for line in lines] == details


def test_formulas_and_control_characters_are_escaped(device_with_log):
    rows = list(csv.DictReader(device_with_log("log", "--csv").removeprefix("\ufeff").splitlines()))
    assert [row["person"] for row in rows] == ["Zoë", "", '\'=HYPERLINK("x")']
    assert "unlike \\x1b[2J" in device_with_log("log")


def test_invalid_time_error_shows_the_format(device_with_log):
    assert "not a time such as" in device_with_log.expect_failure("log", "--since", "last week")


def test_roster_changes_are_logged(enrolled_device):
    enrolled_device("change", "bob", "--suspend")
    entries = map(json.loads, enrolled_device("log", "--json", "--person", "Bob").splitlines())
    events = [(entry["event"], entry["person"]) for entry in entries]
    assert events == [("enrolled", "Bob"), ("changed", "Bob")]


def test_oldest_entries_are_deleted_past_the_limit(device_with_log, monkeypatch):
    monkeypatch.setattr("device.storage.audit_log.MAX_ENTRY_COUNT", 2)
    with Roster(device_with_log.state_directory) as roster:
        roster.log.record_change("granted", detail="newest")
        assert [entry.detail[:4] for entry in roster.log.search_entries()] == ["100%", "ear", "newe"]
