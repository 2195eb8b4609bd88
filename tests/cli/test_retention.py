"""Expiry is announced, local, and safe from a restore or a wrong date."""

import json
from datetime import timedelta

import pytest

from device.domain.log_entry import LogEntry
from device.domain.time import get_utc_time
from device.operations.people import record_use
from device.operations.retention import DAY_SECONDS, add_running_time, expire_log_entries
from device.storage.roster import Roster
from tests import support
from tests.fake_doors import merge_door
from tests.roster_support import check_roster, list_log_values, restore_backup, write_backup
from tests.support import ADA, BOB, save_eye

NOTICE = "to be erased in 7 days, unless granted or changed"


@pytest.fixture
def device(device):
    device.enrol_people(Ada=ADA, Bob=BOB)
    device("change", "Bob", "--retention-days", 30)
    return device


def run_retention(device, start_day, end_day=None, **options):
    """Return whether Bob is still enrolled."""
    with Roster(device.state_directory) as roster:
        support.run_retention(roster, start_day, end_day, **options)
    return "Bob" in device.list_people()


def test_expiry_is_announced_a_week_before(device):
    assert run_retention(device, 0, 22)
    assert check_roster(device) == ["ok 2 enrolled"]
    assert run_retention(device, 22, 23)
    assert f"warning Bob: {NOTICE}" in check_roster(device)
    assert json.loads(device("report", "Bob", "--json"))["expiry_notice"] == NOTICE
    assert run_retention(device, 23, 29)
    assert "to be erased in a day" in device("report", "Bob")
    assert list_log_values(device, "detail", "--event", "expiring", "--person", "Bob") == [NOTICE]
    assert not run_retention(device, 29, 30)
    assert list_log_values(device, "detail", "--event", "removed") == ["not seen for 30 days"]
    assert "Bob" not in device("log")


@pytest.mark.parametrize("contact", ["grant", "change"])
def test_grant_or_change_cancels_an_announced_expiry(device, monkeypatch, contact):
    run_retention(device, 20, 29)
    now = get_utc_time() + timedelta(29)
    if contact == "grant":
        with Roster(device.state_directory) as roster:
            record_use(roster, roster.get_person("Bob"), now)
    else:
        monkeypatch.setattr("device.operations.people.get_utc_time", lambda: now)
        device("change", "Bob", "--card", "1:2")
    assert run_retention(device, 29, 40)
    assert check_roster(device) == ["ok 2 enrolled"]


@pytest.mark.parametrize("offset_days", [3650, -3650])
def test_wrong_date_erases_nobody_and_leaves_no_notice(device, offset_days):
    assert run_retention(device, 0, 6, date_offset_days=offset_days)
    assert run_retention(device, 6, 14)
    assert check_roster(device) == ["ok 2 enrolled"]


def test_last_use_under_a_future_date_does_not_keep_a_person_for_ever(device):
    with Roster(device.state_directory) as roster:
        record_use(roster, roster.get_person("Bob"), get_utc_time() + timedelta(3650))
    assert run_retention(device, 0, 29)
    assert not run_retention(device, 29, 31)


def test_door_that_was_switched_off_still_gives_the_whole_notice(device):
    assert run_retention(device, 400, 406)
    assert not run_retention(device, 406, 407)


def test_restore_of_an_old_backup_starts_the_period_again(device, second_device, monkeypatch):
    backup_path = write_backup(device)
    monkeypatch.setattr("device.operations.restore.get_utc_time", lambda: get_utc_time() + timedelta(40))
    restore_backup(second_device, backup_path)
    assert run_retention(second_device, 40, 69)
    assert not run_retention(second_device, 69, 71)


def test_restore_brings_back_an_expired_person(device):
    backup_path = write_backup(device)
    assert not run_retention(device, 40, 47)
    restore_backup(device, backup_path)
    assert device.get_granted_name(BOB) == "Bob"


def test_expiry_neither_spreads_nor_blocks_a_merge(device, second_device):
    merge_door(second_device, device)
    assert not run_retention(second_device, 40, 47)
    merge_door(device, second_device)
    assert device.get_granted_name(BOB) == "Bob"
    assert "added Bob" in merge_door(second_device, device).stdout
    assert second_device.get_granted_name(BOB) == "Bob"


@pytest.mark.parametrize(("option", "granted_name"), [("--resume", "Bob"), ("--suspend", None)])
def test_dataset_enrols_an_expired_person_unless_suspended(device, tmp_path, option, granted_name):
    device("change", "Bob", option)
    assert not run_retention(device, 40, 47)
    save_eye(tmp_path / "staff/Bob/0.bmp", BOB, 0)
    device("enrol", "--from", tmp_path / "staff")
    assert device.get_granted_name(BOB) == granted_name


@pytest.mark.parametrize(
    ("entry_ages", "date_offsets", "expected_ages"),
    [
        ([40, 31, 29, 1], [0], [40, 31, 29, 1]),
        ([40, 31, 29, 1], [0, 0], [29, 1]),
        ([40, 29, 1], [0, 3650, 0], [29, 1]),
        ([40, 29, 1], [-3650, 0, 0], [29, 1]),
        ([40, 29, 9000, 1], [0, 0], [29, 9000, 1]),
        ([-9000, 40, 1], [0, 0], [-9000, 1]),
    ],
    ids=["first day", "by age", "jump forward", "jump back", "past-dated entry", "future-dated entry"],
)
def test_log_retention_deletes_only_old_entries(second_device, entry_ages, date_offsets, expected_ages):
    now = get_utc_time()
    with Roster(second_device.state_directory) as roster:
        roster.log.add_entries(
            LogEntry(now - timedelta(age), "granted", None, str(age)) for age in entry_ages
        )
        for offset_days in date_offsets:
            add_running_time(roster, DAY_SECONDS)
            expire_log_entries(roster, now + timedelta(offset_days), 30)
    assert list(map(int, list_log_values(second_device, "detail"))) == expected_ages
