"""A restore loses later enrolments and grants, says so, and keeps later revocations and the log."""

import json
from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from tests.fake_doors import merge_door, restore_backup, write_backup
from tests.support import ADA, ADA_RIGHT, BOB, CY, DeviceCli

UNKNOWN_REVOCATIONS = "revocations made after the backup are unknown"


@pytest.mark.parametrize(
    ("option", "field_name"),
    [
        ("--suspend", "suspended"),
        ("--valid-until=2020-01-01", "valid_until"),
        ("--valid-from=2999-01-01", "valid_from"),
        ("--group=cleaners", "group"),
        ("--card=none", "card"),
        ("--no-administrator", "administrator"),
    ],
)
def test_later_revocation_is_kept_and_reported(front, option, field_name):
    front("change", "Ada", "--card=7")
    backup = write_backup(front)
    front("change", "Ada", option)
    people, decision = front.list_people(), front.identify_eye(ADA)["decision"]
    for _ in range(2):
        result = restore_backup(front, backup, "--replace")
        assert f"kept later changes to Ada: {field_name}" in result.stderr
        assert UNKNOWN_REVOCATIONS not in result.stderr
        assert (front.list_people(), front.identify_eye(ADA)["decision"]) == (people, decision)


@pytest.mark.parametrize(
    ("revocation", "grant", "field_name"),
    [
        ("--suspend", "--resume", "suspended"),
        ("--valid-until=2020-01-01", "--valid-until=2999-01-01", "valid_until"),
        ("--group=cleaners", "--group=none", "group"),
        ("--no-administrator", "--administrator", "administrator"),
    ],
)
def test_later_grant_is_lost_and_reported(front, revocation, grant, field_name):
    front("change", "Bob", revocation)
    backup, expected = write_backup(front), front.list_people()["Bob"][field_name]
    front("change", "Bob", grant)
    assert f"lost later changes to Bob: {field_name}" in restore_backup(front, backup, "--replace").stderr
    assert front.list_people()["Bob"][field_name] == expected


def test_date_and_losses_are_printed_before_anything_changes(front):
    with patch("device.operations.export.get_utc_time", lambda: datetime(2026, 5, 4, 12, tzinfo=UTC)):
        backup = write_backup(front)
    front.enrol_people(Cy=CY)
    front("enrol", "Ada", "--other-side", *front.write_images(ADA_RIGHT))
    front("rename", "Ada", "Lovelace")
    front("remove", "Bob")
    original_bytes = (front.state_directory / "roster.db").read_bytes()

    preview = restore_backup(front, backup)
    assert preview.exit_code == 1
    assert "the backup is from 2026-05-0" in preview.stdout
    assert preview.stderr.splitlines()[:3] == [
        "would lose Cy: not in the backup",
        "would lose later changes to Lovelace: name, references",
        "would leave out Bob: removed from this door since the backup",
    ]
    assert (front.state_directory / "roster.db").read_bytes() == original_bytes

    result = restore_backup(front, backup, "--replace")
    assert "the backup is from 2026-05-0" in result.stdout
    assert "lost Cy: not in the backup" in result.stderr
    assert [front.get_granted_name(each) for each in (ADA, ADA_RIGHT, BOB, CY)] == ["Ada", None, None, None]


def test_log_is_kept_without_duplicates_or_removed_names(front):
    backup = write_backup(front)
    front.enrol_people(Cy=CY)
    front("remove", "Bob")
    log = front("log", "--json").splitlines()
    restore_backup(front, backup, "--replace")
    *earlier_entries, last_entry = front("log", "--json").splitlines()
    assert (earlier_entries, json.loads(last_entry)["event"]) == (log, "restored")
    assert b"Bob" not in (front.state_directory / "roster.db").read_bytes()


def test_new_card_reports_unknown_revocations_and_gets_them_by_a_merge(front, tmp_path):
    backup, new_card = write_backup(front), DeviceCli(tmp_path / "new")
    front("change", "Ada", "--suspend")
    front("remove", "Bob")
    result = restore_backup(new_card, backup)
    assert result.exit_code == 0
    assert UNKNOWN_REVOCATIONS in result.stderr
    merge_door(new_card, front)
    assert {name: each["suspended"] for name, each in new_card.list_people().items()} == {"Ada": True}


def test_replaced_references_do_not_come_back(front):
    backup = write_backup(front)
    front("enrol", "Ada", "--replace", *front.write_images(ADA_RIGHT))
    assert "kept later changes to Ada: references" in restore_backup(front, backup, "--replace").stderr
    assert [front.get_granted_name(each) for each in (ADA, ADA_RIGHT)] == [None, "Ada"]


def test_revocations_are_kept_without_the_key(front):
    backup = write_backup(front)
    front("change", "Bob", "--suspend")
    front("enrol", "Ada", "--replace", *front.write_images(ADA_RIGHT))
    (front.state_directory / "roster.key").unlink()
    assert restore_backup(front, backup, "--replace").exit_code == 0
    assert (front.get_granted_name(ADA), front.identify_eye(BOB)["reason_code"]) == (None, "suspended")


def test_lost_person_comes_back_from_another_door_with_their_suspension(front, back):
    backup = write_backup(front)
    front.enrol_people(Cy=CY)
    merge_door(back, front)
    front("change", "Cy", "--suspend")
    restore_backup(front, backup, "--replace")
    assert "added Cy" in merge_door(front, back).stdout
    assert front.identify_eye(CY)["reason_code"] == "suspended"


def test_card_that_moved_to_another_person_stays_with_them(front):
    front("change", "Bob", "--card=7")
    backup = write_backup(front)
    front("change", "Bob", "--card=none")
    front("change", "Ada", "--card=7")
    restore_backup(front, backup, "--replace")
    assert {name: each["card"] for name, each in front.list_people().items()} == {"Ada": 7, "Bob": None}


def test_loss_of_an_eye_that_only_a_merge_added_is_reported(front, back):
    back("enrol", "Ada", "--other-side", *back.write_images(ADA_RIGHT))
    front("change", "Ada", "--card=7")
    backup = write_backup(front)
    merge_door(front, back)
    assert "would lose later changes to Ada: references" in restore_backup(front, backup).stderr


def test_restore_keeps_a_later_group_instead_of_the_backups(front, tmp_path):
    front("change", "Ada", "--group=day")
    front("backup", tmp_path / "day.backup", front.passphrase_option)
    front("change", "Ada", "--group=night")
    front("restore", tmp_path / "day.backup", "--replace", front.passphrase_option)
    assert [front.list_people()["Ada"][name] for name in ("group", "other_groups")] == ["night", []]
