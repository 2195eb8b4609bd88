"""What a door holds about a person, before and after their erasure."""

import json

import pytest

from device.domain.log_entry import LogEntry
from device.domain.time import get_utc_time
from device.storage.roster import Roster
from tests.fake_doors import merge_door
from tests.roster_support import list_log_values, read_log, restore_backup, write_backup
from tests.support import ADA, BOB, read_all_bytes, run_retention

PERSONAL_TEXTS = ["Bartholomew", "Quixote", "54321", str(12 << 16 | 54321), "signed form 77", "night shift"]


@pytest.fixture
def device(device):
    device.enrol_people(Ada=ADA, Bartholomew=BOB)
    options = "--card", "12:54321", "--consent", "signed form 77", "--group", "night shift"
    device("change", "Bartholomew", *options, "--retention-days", 2)
    device("rename", "Bartholomew", "Quixote")
    device("export", "Quixote", "--out", device.directory / "Quixote.earis", device.passphrase_option)
    return device


def list_stored_texts(device, texts=PERSONAL_TEXTS):
    stored = read_all_bytes(device.state_directory).lower()
    return [text for text in texts if text.lower().encode() in stored]


def test_removal_leaves_anonymous_entries_and_no_personal_bytes(device):
    assert list_stored_texts(device) == PERSONAL_TEXTS
    events = list_log_values(device, "event")
    device("remove", "Quixote")
    assert list_stored_texts(device) == []
    entries = read_log(device)
    assert [entry["event"] for entry in entries] == [*events, "removed"]
    assert {(entry["person"], entry["person_id"]) for entry in entries[1:]} == {(None, None)}
    assert "nobody named" in device.expect_failure("report", "Quixote")


def test_removal_at_another_door_erases_as_much(device, second_device):
    merge_door(second_device, device)
    second_device("remove", "Quixote")
    merge_door(device, second_device)
    assert list_stored_texts(device) == list_stored_texts(second_device) == []


def test_restore_does_not_bring_back_a_removed_persons_data(device):
    backup_path = write_backup(device)
    device("remove", "Quixote")
    restore_backup(device, backup_path)
    assert list_stored_texts(device) == []


def test_expiry_keeps_only_the_restriction(device):
    with Roster(device.state_directory) as roster:
        run_retention(roster, 0, 3)
    assert list_stored_texts(device) == ["night shift"]


def test_name_that_only_the_log_holds_is_reported_and_removed(second_device):
    with Roster(second_device.state_directory) as roster:
        roster.log.add_entries([LogEntry(get_utc_time(), "changed", "Quixote", "consent: signed form 77")])
    assert "signed form 77" in second_device("report", "quixote")
    assert second_device("remove", "quixote").startswith("removed Quixote from the log")
    assert list_stored_texts(second_device) == []


def test_report_prints_every_field_the_references_and_the_history(device):
    text = device("report", "quixote")
    person = device.list_people()["Quixote"]
    assert set(person) <= {line.split()[0] for line in text.splitlines() if line}
    for expected in [person["id"], "12:54321", "signed form 77", "3 (side unknown", "Bartholomew"]:
        assert expected in text
    assert "Ada" not in text
    report = json.loads(device("report", "Quixote", "--json"))
    assert (report["person"], report["log"]) == (person, read_log(device, "--person", "Quixote"))


@pytest.mark.parametrize("command", ["report", "remove"])
def test_former_name_is_an_error_that_gives_the_current_name(device, command):
    assert "it is a former name of Quixote" in device.expect_failure(command, "Bartholomew")
