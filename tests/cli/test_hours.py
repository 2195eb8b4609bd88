"""`device hours` and `holidays`, and what a merge or a restore does with them."""

import pytest

from tests.fake_doors import merge_door, restore_backup, write_backup
from tests.roster_support import check_roster, flip_bit, list_log_values
from tests.support import DeviceCli


@pytest.fixture
def other_device(tmp_path):
    return DeviceCli(tmp_path / "other")


def read_schedule(device, group="staff"):
    return device("hours", group).splitlines()[1].split("  ")[-1].strip()


def test_schedule_is_echoed_logged_and_deleted(device):
    device("add", "Ada", "--group", "Staff")
    assert read_schedule(device) == "no schedule, so always denied"
    assert check_roster(device)[0].startswith("FAILED these groups are denied")
    output = device("hours", "staff", "Mon-Fri 9am-5pm", "sat 22:00-2:00")
    assert "Staff  1 person  mon-fri 09:00-17:00; sat 22:00-02:00 next day" in output
    assert check_roster(device)[0] == "ok 1 enrolled"
    assert device.run_command("add", "Bob", "--group", "staff").stderr == ""
    device("hours", "staff", "none")
    assert list_log_values(device, "detail", "--event", "hours") == [
        "group Staff: mon-fri 09:00-17:00; sat 22:00-02:00 next day",
        "group Staff: no schedule",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hours", "staff", "sat 10:00-14:00", "mon-fri 9:00-5:00"], "group 'staff': 'mon-fri 9:00-5:00' is"),
        (["hours", "staff", "mon-fri", "09:00-17:00"], "'mon-fri' is not a period"),
        (["hours", "mon-fri 09:00-17:00"], "the groups are staff"),
        (["hours", "none", "always"], "cannot be named"),
        (["hours", "staf", "none"], "has no stored schedule"),
        (["holidays", "add", "2027-12-24", "01/02/2027"], "is ambiguous"),
        (["holidays", "add", "2027-12-31..2027-12-24"], "not a range"),
        (["holidays", "remove", "2027-12-24"], "not a stored holiday: 2027-12-24"),
        (["holidays", "add"], "needs a date"),
    ],
)
def test_invalid_change_names_the_cause_and_stores_nothing(device, arguments, message):
    device("hours", "staff", "always")
    assert message in device.expect_failure(*arguments)
    assert (read_schedule(device), device("holidays")) == ("always", "no holiday is stored\n")


def test_holidays_are_echoed_with_their_weekdays(device):
    assert device("holidays", "add", "31.12.2027..2028-01-01") == (
        "added 2027-12-31 Friday\nadded 2028-01-01 Saturday\n"
    )
    device("holidays", "remove", "2027-12-31")
    assert device("holidays") == "2028-01-01 Saturday\n"


def test_merge_takes_a_later_schedule_and_applies_both_of_two_concurrent_ones(device, other_device):
    device("hours", "staff", "always")
    device("holidays", "add", "2027-12-27")
    assert "group staff: always (from another door)" in merge_door(other_device, device).stderr
    other_device("hours", "staff", "mon 08:00-18:00")
    merge_door(device, other_device)
    assert read_schedule(device) == "mon 08:00-18:00"

    device("hours", "staff", "mon 06:00-12:00")
    other_device("hours", "staff", "mon 10:00-20:00")
    other_device("holidays", "remove", "2027-12-27")
    merge_door(device, other_device)
    merge_door(other_device, device)
    assert read_schedule(device) == read_schedule(other_device)
    assert set(read_schedule(device).split(", and only within ")) == {"mon 06:00-12:00", "mon 10:00-20:00"}
    assert device("holidays") == "no holiday is stored\n"


def test_deletion_beats_a_concurrent_schedule(device, other_device):
    device("add", "Ada", "--group", "staff")
    device("hours", "staff", "always")
    merge_door(other_device, device)
    device("hours", "staff", "none")
    other_device("hours", "staff", "mon 10:00-20:00")
    merge_door(other_device, device)
    assert read_schedule(other_device) == "no schedule, so always denied"


def test_restore_keeps_later_hours_and_replaces_damaged_ones(device):
    device("hours", "staff", "always")
    path = write_backup(device)
    device("hours", "staff", "mon 08:00-18:00")
    assert restore_backup(device, path, "--replace").exit_code == 0
    assert read_schedule(device) == "mon 08:00-18:00"

    flip_bit(device, "hours", "record", "1")
    assert "schedules and holidays are damaged" in check_roster(device)[0]
    assert (
        "left out the stored schedules"
        in device.run_command("backup", device.directory / "later.backup", device.passphrase_option).stderr
    )
    assert restore_backup(device, path, "--replace").exit_code == 0
    assert read_schedule(device) == "always"
