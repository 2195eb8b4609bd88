"""Whose entries they are, who made them, and in which time zone they are shown."""

from datetime import UTC, datetime

import pytest

from device.domain.log_entry import LogEntry
from device.operations.people import record_use
from device.storage.door_values import TIME_ZONE_KEY
from device.storage.roster import Roster
from tests.fake_doors import merge_door
from tests.roster_support import list_log_values, read_log, restore_backup, write_backup
from tests.support import CY, build_negated_model

GRANT_TIME = datetime(2127, 3, 1, 20, tzinfo=UTC)


def test_history_follows_the_person_and_not_the_name(enrolled_device):
    enrolled_device("rename", "Ada", "Countess")
    enrolled_device("rename", "Bob", "Ada")
    assert list_log_values(enrolled_device, "person", "--person", "countess") == ["Ada", "Ada"]
    assert list_log_values(enrolled_device, "person", "--person", "Ada") == ["Bob", "Bob"]


def test_card_is_logged_as_it_is_listed(enrolled_device):
    enrolled_device("change", "Bob", "--card", "12:3456")
    assert list_log_values(enrolled_device, "detail", "12:3456") == ["card: 12:3456"]


def test_each_change_names_the_user_who_ran_sudo(enrolled_device, second_device, monkeypatch):
    device = enrolled_device
    monkeypatch.setenv("SUDO_USER", "grace")
    second_device.enrol_people(Cy=CY)
    merge_door(device, second_device)
    device("change", "Bob", "--suspend")
    device("remove", "Cy")
    device.install_model(build_negated_model())
    device("rollback")
    restore_backup(device, write_backup(device))
    events = ["merged", "changed", "removed", "installed", "rolled_back", "backed_up", "restored"]
    assert [entry["event"] for entry in read_log(device) if entry["actor"] == "grace"] == events
    assert list_log_values(second_device, "actor") == ["grace", "grace"]
    assert "grace" in device("log", "--last", 1)


def test_export_of_everyone_is_one_entry(enrolled_device, second_device):
    merge_door(second_device, enrolled_device)
    [detail] = list_log_values(enrolled_device, "detail", "--event", "exported")
    assert detail.startswith("people: 2, to ")


@pytest.mark.parametrize(("event", "suggestion"), [("grnated", "try granted"), ("", "try access_mode, ")])
def test_unknown_event_is_an_error_with_suggestions(device, event, suggestion):
    assert f"is not an event; {suggestion}" in device.expect_failure("log", "--event", event)


@pytest.fixture
def tokyo_device(enrolled_device):
    with Roster(enrolled_device.state_directory) as roster:
        roster.values.write_value(TIME_ZONE_KEY, "Asia/Tokyo")
        ada = roster.get_person("Ada")
        roster.log.add_entries([LogEntry(GRANT_TIME, "granted", ada.name, "iris", ada.id)])
        record_use(roster, ada, GRANT_TIME)
    return enrolled_device


def test_log_and_report_use_the_doors_time_zone(tokyo_device):
    for arguments in [["log"], ["log", "--csv"], ["report", "Ada"]]:
        assert "2127-03-02 05:00:00+09:00" in tokyo_device(*arguments)
    assert len(read_log(tokyo_device, "--since", "2127-03-02", "--until", "2127-03-02")) == 1
    assert read_log(tokyo_device, "--since", "2127-03-01", "--until", "2127-03-01") == []


def test_list_uses_the_doors_time_zone(tokyo_device):
    assert "2127-03-02 05:00" in tokyo_device("list")
