"""The audit log under a burst of events, and under noise."""

from collections import Counter

import pytest

from device.domain.events import BiometricMatch
from device.operations.people import remove_person
from device.service.recorders import RosterRecorder
from tests.roster_support import list_log_values, read_log
from tests.support import DeviceCli


@pytest.fixture
def device(tmp_path):
    return DeviceCli(tmp_path)


def grant_access(door, person, count=1):
    for _ in range(count):
        door.control_loop.post_event(BiometricMatch(person, "iris"))
        door.control_loop.run_cycle(0)


def record_queued_events(link, state_directory):
    link.request_stop()
    RosterRecorder(state_directory).run_until_stopped(link)


def count_events(device):
    counts = Counter()
    for entry in read_log(device):
        counts[entry["event"]] += entry["count"]
    return counts


def test_burst_of_5000_grants_is_logged_in_full(start_door, fake_roster, state_directory, device):
    door = start_door()
    link = door.control_loop.create_link()
    grant_access(door, fake_roster.get_person("Ada"), 5000)
    record_queued_events(link, state_directory)
    assert len(read_log(device, "--event", "granted", "--person", "Ada")) == 5000
    assert count_events(device) == {"enrolled": 4, "granted": 5000, "unlocked": 5000}


def test_overflow_is_recorded_as_a_gap(start_door, fake_roster, state_directory, device, monkeypatch):
    monkeypatch.setattr("device.integrations.adapter.MAX_QUEUED_EVENTS", 10)
    door = start_door()
    link = door.control_loop.create_link()
    grant_access(door, fake_roster.get_person("Ada"), 13)
    record_queued_events(link, state_directory)
    expected = "events lost while the log could not be written: 6"  # three grants, and their unlocks
    assert list_log_values(device, "detail", "--event", "gap") == [expected]


def test_stop_that_was_not_logged_is_recorded_as_a_gap(start_door, state_directory, device):
    control_loop = start_door().control_loop
    for run_events in [["started", "stopped"], ["started"], ["started"]]:
        link = control_loop.create_link()
        for kind in run_events:
            control_loop.publish_service_event(kind)
        record_queued_events(link, state_directory)
    assert list_log_values(device, "event") == ["started", "stopped", "started", "gap", "started"]


def test_chattering_contact_is_coalesced_and_evicts_no_grant_or_change(
    start_door, fake_roster, state_directory, device, monkeypatch
):
    monkeypatch.setattr("device.storage.audit_log.MAX_ENTRY_COUNT", 20)
    door, expected_counts = start_door(), count_events(device)
    link = door.control_loop.create_link()
    grant_access(door, fake_roster.get_person("Ada"))
    for _ in range(500):
        door.set_input("door_contact", True)
        door.set_input("door_contact", False)
    expected_counts.update(event.kind for event in door.run_for(0))
    record_queued_events(link, state_directory)
    assert count_events(device) == expected_counts
    assert list_log_values(device, "count", "--event", "opened") == [1, 1, 498]
    assert "(498 times, until " in device("log")

    link = door.control_loop.create_link()
    for _ in range(30):  # too far apart to be coalesced
        door.epoch += 3600
        door.set_input("door_contact", True)
        door.set_input("door_contact", False)
    record_queued_events(link, state_directory)
    counts = count_events(device)
    assert (counts["opened"], counts["granted"], counts["enrolled"]) == (10, 1, 4)


def test_grant_queued_before_a_removal_is_logged_without_the_name(
    start_door, fake_roster, state_directory, device
):
    door = start_door()
    link = door.control_loop.create_link()
    grant_access(door, fake_roster.get_person("Ada"))
    remove_person(fake_roster, "Ada")
    record_queued_events(link, state_directory)
    assert list_log_values(device, "person", "--event", "granted") == [None]
