"""`device guest`, and what a merge, a restore or a removal does with a code."""

from datetime import datetime, timedelta

import pytest

from device.domain.time import get_utc_time
from device.operations.guest_codes import find_code_holder
from device.storage.door_values import TIME_ZONE_KEY
from device.storage.roster import Roster
from tests.fake_doors import export_people, merge_door, merge_file, restore_backup, write_backup
from tests.support import DeviceCli, execute_sql


def issue_code(device, *options):
    return device("guest", "Plumber", *options).split()[1]


def is_code_known(device, code):
    with Roster(device.state_directory) as roster:
        return find_code_holder(roster, code) is not None


def read_expiry(device):
    return datetime.fromisoformat(device.list_people()["Plumber"]["code_expires"])


def test_code_has_eight_digits_and_lasts_a_day(device):
    codes = {issue_code(device) for _ in range(3)}
    assert [len(code) for code in codes if code.isdigit()] == [8] * 3
    assert timedelta(hours=23) < read_expiry(device) - get_utc_time() <= timedelta(1)


def test_last_day_ends_at_the_doors_midnight(device):
    with Roster(device.state_directory) as roster:
        roster.values.write_value(TIME_ZONE_KEY, "Asia/Tokyo")
    assert " 23:59; the code cannot be shown again" in device("guest", "Plumber", "--until", "+7d")
    assert f"{read_expiry(device):%H:%M:%S}" == "14:59:59"


def test_code_does_not_lift_a_suspension(device):
    device("add", "Plumber", "--suspend")
    assert "who was already listed\nsuspended, guest code until" in device("guest", "plumber")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--for", "0s"], "must expire in the future"),
        (["--for", "999999999d"], "within 366 days"),
        (["--until", "yesterday"], "must expire in the future"),
        (["--until", "9999-12-31"], "within 366 days"),
        (["--for", "4"], "such as 45s"),
        (["--for", "4h", "--revoke"], "mutually exclusive"),
        (["--revoke"], "nobody named"),
    ],
)
def test_invalid_request_adds_nobody(device, options, message):
    assert message in device.expect_failure("guest", "Plumber", *options)
    assert device.list_people() == {}


def test_revocation_outlasts_an_older_export_a_restore_and_a_concurrent_code(device, tmp_path):
    other_device, code = DeviceCli(tmp_path / "other"), issue_code(device)
    export_path, backup_path = export_people(device, "--all"), write_backup(device)
    merge_file(other_device, export_path)
    assert is_code_known(other_device, code)

    device("guest", "Plumber", "--revoke")
    merge_file(device, export_path)
    restore_backup(device, backup_path, "--replace")
    assert not is_code_known(device, code)
    concurrent_code = issue_code(other_device)
    merge_door(other_device, device)
    assert not is_code_known(other_device, concurrent_code)
    assert other_device.list_people()["Plumber"]["code_expires"] is None


def test_removal_erases_the_code(device):
    issue_code(device)
    device("remove", "Plumber")
    assert execute_sql(device.state_directory, "SELECT * FROM credentials") == []
