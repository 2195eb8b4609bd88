"""Damage to one row affects at most one person, whom `check` names."""

import pytest

from tests.fake_doors import merge_door
from tests.roster_support import (
    check_roster,
    flip_bit,
    list_log_values,
    restore_backup,
    write_backup,
)
from tests.support import ADA, BOB, build_negated_model, execute_sql

HEALTHY_ROWS = ["ok 2 enrolled"]


@pytest.fixture
def device(device):
    device.enrol_people(Ada=ADA, Bob=BOB)
    return device


def damage_person(device, table, name):
    is_encrypted = table in ("samples", "templates")
    column, condition = ("sealed", "person = ?") if is_encrypted else ("record", "id = ?")
    flip_bit(device, table, column, condition, device.list_people()[name]["id"])


def list_granted_names(device):
    return [device.get_granted_name(identity) for identity in (ADA, BOB)]


def test_damaged_template_denies_nobody_and_is_rebuilt(device):
    damage_person(device, "templates", "Bob")
    assert list_granted_names(device) == ["Ada", "Bob"]
    assert check_roster(device) == [*HEALTHY_ROWS, "warning rebuilt the damaged iris templates of Bob"]
    assert check_roster(device) == HEALTHY_ROWS
    assert list_log_values(device, "person", "--event", "repaired") == ["Bob"]


def test_damaged_sample_is_named_by_check_report_and_backup(device, second_device, tmp_path):
    damage_person(device, "samples", "Bob")
    [row] = check_roster(device)
    assert row.startswith("FAILED the iris references of Bob are damaged: enrol them again")
    assert "iris references  damaged" in device("report", "Bob")
    result = device.run_command("backup", tmp_path / "backup", device.passphrase_option)
    assert (result.exit_code, result.stderr) == (0, "left out the damaged iris references of Bob\n")

    restore_backup(second_device, tmp_path / "backup")
    assert list_granted_names(second_device) == ["Ada", None]
    assert check_roster(second_device) == ["FAILED Bob has no iris references: enrol them again"]


def test_person_merged_without_their_damaged_references_is_named(device, second_device):
    damage_person(device, "samples", "Bob")
    merge_door(second_device, device)
    assert "warning no iris, ear, card or guest code to enter with: Bob" in check_roster(second_device)


@pytest.mark.parametrize("remedy", ["enrol", "merge", "restore"])
def test_each_remedy_repairs_a_person_whose_sample_and_template_are_damaged(device, second_device, remedy):
    backup_path = write_backup(device)
    merge_door(second_device, device)
    damage_person(device, "samples", "Bob")
    damage_person(device, "templates", "Bob")
    assert list_granted_names(device) == ["Ada", None]
    if remedy == "enrol":
        device("enrol", "Bob", "--replace", *device.write_images(BOB))
    elif remedy == "merge":
        merge_door(device, second_device)
    else:
        restore_backup(device, backup_path)
    assert list_granted_names(device) == ["Ada", "Bob"]
    assert check_roster(device) == HEALTHY_ROWS


def test_damaged_sample_stops_neither_an_install_nor_a_removal(device):
    damage_person(device, "samples", "Bob")
    result = device.install_model(build_negated_model())
    assert "re-encoded 1 person" in result.stdout
    assert result.stderr == "enrol Bob again: their iris references are damaged\n"
    assert list_granted_names(device) == ["Ada", None]
    device("remove", "Bob")
    assert check_roster(device) == ["ok 1 enrolled"]


def test_person_whose_record_and_state_are_damaged_is_suspended_and_can_be_removed(device):
    damage_person(device, "records", "Bob")
    damage_person(device, "states", "Bob")
    assert device.list_people()["bob"]["suspended"]
    assert list_granted_names(device) == ["Ada", None]
    write_backup(device)
    device("remove", "Bob")
    assert check_roster(device) == ["ok 1 enrolled"]


@pytest.mark.parametrize("table", ["records", "states"])
def test_damaged_record_or_state_is_rebuilt_with_its_role_and_restrictions(device, table):
    device("change", "Ada", "--valid-from", "2999-01-01", "--card", "1:2")
    listing = device("list")
    damage_person(device, table, "Ada")
    assert (device("list"), list_granted_names(device)) == (listing, [None, "Bob"])
    assert "warning rebuilt the damaged record of Ada; check it with `device report`" in check_roster(device)
    assert (device("list"), check_roster(device)) == (listing, HEALTHY_ROWS)


def test_damaged_tombstone_still_keeps_the_person_out(device):
    backup_path, person_id = write_backup(device), device.list_people()["Bob"]["id"]
    device("remove", "Bob")
    flip_bit(device, "states", "record", "id = ?", person_id)
    assert "warning rebuilt the damaged record of an erased person" in check_roster(device)
    assert "left out Bob" in restore_backup(device, backup_path)


def test_damaged_model_is_reported_and_installing_it_again_repairs_it(device, tmp_path):
    device.install_model(build_negated_model())
    flip_bit(device, "models", "sealed", "sealed NOT NULL")
    assert check_roster(device) == ["FAILED the iris model is damaged: install it again"]
    result = device.run_command("backup", tmp_path / "backup", device.passphrase_option)
    assert (result.exit_code, result.stderr) == (0, "left out a damaged iris model: install it again\n")
    device.install_model(build_negated_model())
    assert (check_roster(device), list_granted_names(device)) == (HEALTHY_ROWS, ["Ada", "Bob"])


def test_damaged_previous_model_is_only_a_warning(device):
    device.install_model(build_negated_model())
    device("rollback")
    flip_bit(device, "models", "sealed", "sealed NOT NULL")
    assert check_roster(device)[1].startswith("warning the previous iris model is damaged")
    assert "damaged" in device.expect_failure("rollback")
    assert list_granted_names(device) == ["Ada", "Bob"]


def test_damaged_door_value_fails_the_check(device):
    execute_sql(device.state_directory, "INSERT INTO door_values VALUES ('time_zone', '\"UTC#')")
    [row] = check_roster(device)
    assert row.startswith("FAILED")
    assert "is damaged (time_zone)" in row


@pytest.mark.parametrize(
    ("assignment", "warnings"),
    [
        ("time = time * 65536", ["warning log entries whose time is damaged, and shown as 1970: 1"]),
        ("event = CAST(event AS BLOB), actor = CAST(actor AS BLOB), count = ''", []),
    ],
    ids=["exponent bit", "type bit"],
)
def test_damaged_log_entry_stops_neither_the_log_nor_a_backup(device, second_device, assignment, warnings):
    execute_sql(device.state_directory, f"UPDATE log SET {assignment} WHERE serial = 1")
    assert check_roster(device) == HEALTHY_ROWS + warnings
    assert "Bob" in device("log")
    restore_backup(second_device, write_backup(device))
    assert list_log_values(second_device, "person", "--event", "enrolled") == ["Ada", "Bob"]


def damage_root_page(device, table):
    """Flip a bit in the page's type."""
    query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?"
    [(offset,)] = execute_sql(device.state_directory, query, table)
    content = bytearray((device.state_directory / "roster.db").read_bytes())
    content[offset] ^= 0x40
    (device.state_directory / "roster.db").write_bytes(content)


def test_damaged_log_page_does_not_stop_a_backup(device, second_device, tmp_path):
    damage_root_page(device, "log")
    assert check_roster(device)[0].startswith("FAILED")
    result = device.run_command("backup", tmp_path / "backup", device.passphrase_option)
    assert (result.exit_code, result.stderr) == (0, "left out the rest of the log, which is damaged\n")
    restore_backup(second_device, tmp_path / "backup")
    assert list_granted_names(second_device) == ["Ada", "Bob"]


@pytest.mark.parametrize("table", ["log", "states"])
def test_restore_recovers_from_a_damaged_page(device, table):
    backup_path = write_backup(device)
    damage_root_page(device, table)
    restore_backup(device, backup_path)
    assert check_roster(device) == HEALTHY_ROWS


def test_row_that_disagrees_with_its_index_fails_the_check(device):
    path, person_id = device.state_directory / "roster.db", device.list_people()["Bob"]["id"].encode()
    content = bytearray(path.read_bytes())
    content[content.index(person_id + b"bob") + len(person_id)] ^= 1  # `records.folded_name`
    path.write_bytes(content)
    assert check_roster(device)[0].startswith("FAILED")
