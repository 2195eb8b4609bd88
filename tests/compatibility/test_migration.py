"""Histories from before format 3, in rosters and in archives. Format 1 has the same schema as format 2."""

import json
import sqlite3
from datetime import date

import msgspec
import pytest

from device.storage.schema import FORMAT_VERSION
from tests.compatibility.format_2_door import Format2Door
from tests.fake_doors import (
    FakeDeviceCli,
    merge_door,
    merge_file,
    register_fake_recogniser,
    restore_backup,
    write_backup,
)
from tests.support import ADA, ADA_RIGHT, BOB, CY, execute_sql

CURLY_NAME = "O\u2019Neil"


@pytest.fixture
def history(monkeypatch):
    register_fake_recogniser(monkeypatch)
    monkeypatch.setattr("device.storage.archive.SCRYPT_COST", 16)
    history = Format2Door()
    history.enrol_person("Ada", ADA)
    history.enrol_person("Bob", BOB)
    return history


@pytest.fixture
def long_history(history):
    for name, identity in [("Cy", CY), ("O'Neil", 4), (CURLY_NAME, 5), ("Visitor", 6)]:
        history.enrol_person(name, identity)
    history.change_person("Ada", administrator=True, card=7, consent="form", retention_days=400)
    history.change_person("Bob", suspended=True, card=7, group="staff", valid_until=date(2030, 1, 31))
    history.change_person("Bob", name="Robert")
    history.enrol_person("Bob", 7)
    history.remove_person("Cy")
    history.remove_person("Visitor", is_expired=True)
    history.add_entry("granted", CURLY_NAME, "iris")
    for _ in range(5):
        history.add_entry("opened")
    return history


def read_log(door, *options):
    entries = map(json.loads, door("log", "--json", *options).splitlines())
    return [{key: entry[key] for key in ("time", "event", "person", "detail")} for entry in entries]


def list_events(door, name):
    return [(entry["event"], entry["person"]) for entry in read_log(door, "--person", name)]


def read_format_version(door):
    [(version,)] = execute_sql(door.state_directory, "PRAGMA user_version")
    return version


def assert_holds_history(door, history):
    assert door.list_people() == json.loads(msgspec.json.encode(history.people))
    assert read_log(door)[: len(history.log)] == msgspec.to_builtins(history.log)


def assert_grants_members(door):
    names = [door.get_granted_name(identity) for identity in range(1, 8)]
    assert names == ["Ada", None, None, "O'Neil", CURLY_NAME, None, "Bob"]


def test_roster_opens_whole_in_memory_and_on_disk(long_history, tmp_path):
    door = long_history.write_roster(tmp_path)
    for expected_version in (2, FORMAT_VERSION):
        assert_holds_history(door, long_history)
        assert_grants_members(door)
        assert read_format_version(door) == expected_version
        write_backup(door)
    assert execute_sql(door.state_directory, "PRAGMA foreign_key_check") == []


def test_roster_opens_whole_on_a_read_only_disk(long_history, tmp_path, monkeypatch):
    door, connect = long_history.write_roster(tmp_path), sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda name, **options: connect(str(name).replace("=rw", "=ro"), **options)
    )
    assert "readonly" in door.expect_failure("change", "Ada", "--suspend")
    write_backup(door)
    assert_holds_history(door, long_history)
    assert_grants_members(door)


def test_roster_is_migrated_without_its_key(long_history, tmp_path):
    door = long_history.write_roster(tmp_path)
    key_path = (door.state_directory / "roster.key").rename(tmp_path / "roster.key")
    assert_holds_history(door, long_history)
    door("change", "Robert", "--suspend")
    assert read_format_version(door) == FORMAT_VERSION
    key_path.rename(door.state_directory / "roster.key")
    assert_grants_members(door)


@pytest.mark.parametrize("is_new_card", [False, True])
def test_backup_restores_whole(long_history, tmp_path, is_new_card):
    door = FakeDeviceCli(tmp_path, has_model=False) if is_new_card else long_history.write_roster(tmp_path)
    assert restore_backup(door, long_history.write_backup(tmp_path / "backup"), "--replace").exit_code == 0
    assert_holds_history(door, long_history)
    assert len(read_log(door)) == len(long_history.log) + 1
    assert_grants_members(door)


def test_damaged_record_does_not_stop_the_migration(history, tmp_path):
    door = history.write_roster(tmp_path)
    execute_sql(door.state_directory, "UPDATE people SET record = '{' WHERE folded_name = 'bob'")
    door("change", "Ada", "--group=staff")
    assert door.get_granted_name(ADA) == "Ada"


def test_log_follows_renames_and_not_reused_names(long_history, tmp_path):
    door = long_history.write_roster(tmp_path)
    assert list_events(door, "Robert") == [("enrolled", "Bob"), ("changed", "Bob"), ("changed", "Bob")]
    assert list_events(door, "Bob") == [("enrolled", "Bob")]
    assert list_events(door, "O'Neil") == [("enrolled", "O'Neil")]


def test_shared_card_and_similar_names_are_kept_and_reported(long_history, tmp_path):
    door = long_history.write_roster(tmp_path)
    path = long_history.write_export(tmp_path / "export")
    result = merge_file(door, path)
    assert result.stdout == "0 added, 0 updated, 0 removed\n"
    assert "were given the same name" in result.stderr
    assert "both have it" in result.stderr

    door("rename", CURLY_NAME, "Neil")
    door("change", "Ada", "--card=none")
    assert "Robert has the card" in door.expect_failure("change", "Bob", "--card=7")
    assert merge_file(door, path).exit_code == 0


def test_removal_blocks_an_older_export_and_an_expiry_does_not(history, tmp_path):
    path = history.write_export(tmp_path / "export")
    history.remove_person("Ada")
    history.remove_person("Bob", is_expired=True)
    door = history.write_roster(tmp_path)
    assert "left out Ada: removed" in merge_file(door, path).stderr
    assert list(door.list_people()) == ["Bob"]


@pytest.mark.parametrize("is_before_upgrade", [False, True])
def test_earlier_archives_do_not_undo_a_revocation(history, tmp_path, is_before_upgrade):
    history.change_person("Bob", card=7)
    export, backup = history.write_export(tmp_path / "export"), history.write_backup(tmp_path / "backup")
    if is_before_upgrade:
        history.change_person("Bob", suspended=True, card=None)
    door = history.write_roster(tmp_path)
    if not is_before_upgrade:
        door("change", "Bob", "--suspend", "--card=none")
        door("enrol", "Ada", "--replace", *door.write_images(ADA_RIGHT))
    for apply_archive in (
        lambda: merge_file(door, export),
        lambda: restore_backup(door, backup, "--replace"),
    ):
        assert apply_archive().exit_code == 0
        assert (door.get_granted_name(BOB), door.list_people()["Bob"]["card"]) == (None, None)
        assert door.read_identities("Ada") == {ADA if is_before_upgrade else ADA_RIGHT}


def test_grant_after_the_upgrade_is_not_undone_by_the_same_earlier_record(history, tmp_path):
    history.change_person("Bob", suspended=True)
    front, back = history.write_roster(tmp_path / "front"), history.write_roster(tmp_path / "back")
    front("change", "Bob", "--resume")
    merge_file(front, history.write_export(tmp_path / "export"))
    merge_door(back, front)
    assert [door.get_granted_name(BOB) for door in (front, back)] == ["Bob", "Bob"]


def test_doors_that_diverged_before_the_upgrade_keep_a_suspension_and_a_second_eye(history, tmp_path):
    history.enrol_person("Ada", ADA, ADA_RIGHT)
    history.change_person("Bob", suspended=True)
    front = history.write_roster(tmp_path / "front")
    history.enrol_person("Ada", ADA)  # the other door's records, which are later
    history.change_person("Bob", suspended=False, card=7)
    back = history.write_roster(tmp_path / "back")
    for door, source in [(front, back), (back, front)]:
        merge_door(door, source)
        assert [door.get_granted_name(each) for each in (ADA, ADA_RIGHT, BOB)] == ["Ada", "Ada", None]
        assert door.list_people()["Bob"]["card"] == 7


def test_person_removed_before_the_upgrade_is_erased_under_every_name(history, tmp_path):
    history.change_person("Bob", consent="signed form")
    history.change_person("Bob", name="Robert")
    history.remove_person("Robert")
    door = history.write_roster(tmp_path)
    door("remove", "Robert")
    content = (door.state_directory / "roster.db").read_bytes()
    assert [text for text in (b"Robert", b"signed form") if text in content] == []
    assert {entry["person"] for entry in read_log(door)} == {"Ada", None}


def test_history_of_a_removed_person_is_not_that_of_their_namesake(history, tmp_path):
    history.remove_person("Bob")
    history.enrol_person("Bob", CY)
    assert list_events(history.write_roster(tmp_path), "Bob") == [("enrolled", "Bob")]


@pytest.mark.parametrize("identities", [(CY,), (ADA, CY)], ids=["both eyes", "one eye"])
def test_references_replaced_before_the_upgrade_do_not_come_back(history, tmp_path, identities):
    history.enrol_person("Ada", ADA, ADA_RIGHT)
    export, backup = history.write_export(tmp_path / "export"), history.write_backup(tmp_path / "backup")
    outdated_door = history.write_roster(tmp_path / "outdated")
    history.enrol_person("Ada", *identities)
    doors = [history.write_roster(tmp_path / name) for name in ("merged", "restored", "source")]

    assert "Ada: dropped references" in merge_file(doors[0], export).stderr
    assert "kept later changes to Ada: references" in restore_backup(doors[1], backup, "--replace").stderr
    merge_door(outdated_door, doors[2])
    for door in [*doors, outdated_door]:
        assert door.read_identities("Ada") == set(identities)
        assert door.get_granted_name(ADA_RIGHT) is None


def test_replacement_after_the_upgrade_survives_a_clock_that_is_behind(history, tmp_path, monkeypatch):
    front = history.write_roster(tmp_path / "front")
    history.change_person("Ada", card=7)
    back = history.write_roster(tmp_path / "back")
    monkeypatch.setattr("device.operations.people.get_utc_time", lambda: history.log[0]["time"])
    front("enrol", "Ada", "--replace", *front.write_images(CY))
    merge_door(back, front)
    assert back.read_identities("Ada") == {CY}
