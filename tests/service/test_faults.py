"""Each fault is logged, and the door recovers once its cause is removed."""

import sqlite3
import threading
from collections import Counter

import pytest

from device.domain.errors import HardwareError
from device.domain.events import UnlockRequest
from device.integrations import adapter as adapter_module
from device.operations.people import remove_person
from device.service.recorders import RosterRecorder
from tests.door_support import format_events, list_activation_times
from tests.fake_recogniser import create_scene
from tests.support import wait_until

ADA, IMPOSTOR = create_scene(iris=1), create_scene(iris=9)
GRANT_EVENTS = ["granted Ada iris", "unlocked match"]


@pytest.fixture(autouse=True)
def short_retry_interval(monkeypatch):
    monkeypatch.setattr(adapter_module, "RETRY_SECONDS", 0.01)


def list_log_details(roster, event):
    return [entry.detail for entry in roster.log.search_entries(event=event)]


def test_stalled_camera_does_not_delay_relocking(start_door, fake_roster):
    door = start_door()

    def stall_capture(outputs, time):
        door.sleep_for(20)
        raise HardwareError("timed out")

    door.present_scene(ADA)
    door.scene = stall_capture
    assert format_events(door.run_for(1)) == ["locked", "fault camera: timed out"]
    _, (unlocked_at, _), (locked_at, _) = door.get_output_history("relay")
    assert locked_at - unlocked_at == pytest.approx(5, abs=0.03)
    assert format_events(door.present_scene(ADA)) == ["recovered camera", *GRANT_EVENTS]


def test_camera_error_during_pad_switches_the_light_off(start_door, fake_roster):
    def unplug_during_light(outputs, time):
        if list_activation_times(door, "light"):
            raise HardwareError("unplugged")
        return ADA(outputs, time)

    door = start_door()
    door.scene = unplug_during_light
    assert format_events(door.run_for(5)) == ["denied Ada pad_eye_lost", "fault camera: unplugged"]
    assert not door.get_active_outputs() & {"light", "relay"}
    assert door.control_loop.get_state().failure_count == 0


def test_recognition_exception_leaves_the_door_locked_and_the_exit_button_working(start_door, fake_roster):
    door = start_door()
    door.scene = lambda *_: 1 / 0
    assert format_events(door.run_for(10)) == ["fault recognition: ZeroDivisionError('division by zero')"]
    assert door.get_output_history("relay") == [(0, False)]
    door.press_button("exit_button", 0.1)
    assert "relay" in door.get_active_outputs()


def corrupt_model(path):
    with sqlite3.connect(path) as connection:
        connection.execute("UPDATE models SET sealed = x'00' WHERE sealed NOT NULL")
    connection.close()


@pytest.mark.parametrize(
    "corrupt_file",
    [corrupt_model, lambda path: path.write_bytes(b""), lambda path: path.write_bytes(b"\xff" * 5000)],
    ids=["model", "emptied roster", "overwritten roster"],
)
def test_corrupt_roster_grants_and_enrols_nobody_until_restored(start_door, fake_roster, corrupt_file):
    path = fake_roster.database.path
    backup = path.with_name("copy")
    backup.write_bytes(path.read_bytes())
    corrupt_file(path)
    door = start_door()
    door.press_button("button", 2.5)
    events = door.present_scene(ADA, 40)
    assert any(event.kind == "fault" and "is damaged" in event.reason for event in events)
    assert not any("started" in line for line in format_events(events))
    assert door.get_output_history("relay") == [(0, False)]
    backup.replace(path)
    assert format_events(door.run_for(1) + door.present_scene(ADA)) == [
        "recovered recognition",
        *GRANT_EVENTS,
    ]


@pytest.mark.parametrize(
    ("pragma", "cause"), [("max_page_count = 1", "full"), ("query_only = ON", "readonly")]
)
def test_unwritable_disk_delays_the_log_but_not_a_grant(start_door, fake_roster, monkeypatch, pragma, cause):
    connect = sqlite3.connect

    def connect_to_failing_disk(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute(f"PRAGMA {pragma}")
        return connection

    door = start_door()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_failing_disk)
        door.control_loop.start_adapter(RosterRecorder(fake_roster.database.path.parent))
        for number in range(50):  # more than the last page has room for
            door.control_loop.publish_service_event("notice", f"{number:500}")
        wait_until(lambda: door.sleep_for(0.1) or door.control_loop.get_state().faults)
        assert cause in door.control_loop.get_state().faults["audit log"]
        assert format_events(door.present_scene(ADA))[-2:] == GRANT_EVENTS
    wait_until(lambda: door.sleep_for(0.1) or list_log_details(fake_roster, "recovered"))
    assert (len(list_log_details(fake_roster, "notice")), list_log_details(fake_roster, "granted")) == (
        50,
        ["iris"],
    )


def test_lockout_state_persists_across_a_restart(start_door, fake_roster, state_directory):
    door = start_door(lockout={"failures": 2})
    door.control_loop.start_adapter(RosterRecorder(state_directory))
    events = door.present_scene(IMPOSTOR) + door.present_scene(IMPOSTOR)
    assert format_events(events)[-1] == "lockout 30 s, after 2 failed attempts"
    door.close()
    door = start_door(lockout={"failures": 2})
    assert format_events(door.present_scene(ADA, 29)) == [
        "lockout 30 s, after 2 failed attempts",
        "denied Ada locked_out",
        "lockout_ended",
    ]
    assert format_events(door.present_scene(IMPOSTOR, 3))[-1] == "lockout 60 s, after 3 failed attempts"


def test_unreadable_lockout_state_starts_a_lockout(start_door, fake_roster):
    fake_roster.values.write_value("lockout", "nonsense")
    assert [event.kind for event in start_door().present_scene(ADA, 10)] == ["lockout", "denied"]


def test_blocked_or_failing_adapter_does_not_block_the_control_loop(start_door, fake_roster):
    release = threading.Event()

    class FailingAdapter:
        name = "bridge"

        def run_until_stopped(self, link):
            self.link = link
            if not link.get_state().faults:
                raise OSError("no route")
            release.wait()

    door, adapter = start_door(), FailingAdapter()
    door.control_loop.start_adapter(adapter)
    wait_until(lambda: door.sleep_for(0.1) or door.control_loop.get_state().faults == {"bridge": "no route"})
    for _ in range(2 * adapter_module.MAX_QUEUED_EVENTS):
        door.control_loop.post_event(UnlockRequest("test"))
        door.control_loop.run_cycle(0)
    assert format_events(door.run_for(6))[-1] == "locked"
    kinds = Counter(event.kind for event in adapter.link.drain_events())
    assert kinds == {"unlocked": adapter_module.MAX_QUEUED_EVENTS, "locked": 1}
    release.set()


def test_damaged_person_is_a_fault_that_denies_nobody_else(start_door, fake_roster):
    for table in ("samples", "templates"):
        statement = f"UPDATE {table} SET sealed = zeroblob(40) WHERE person = ?"
        fake_roster.database.execute_statement(statement, fake_roster.get_person("Bo").id)
    door = start_door()
    fault = "fault references: someone is denied because theirs are damaged; `device check` names them"
    assert format_events(door.run_for(1) + door.present_scene(ADA)) == [fault, *GRANT_EVENTS]
    assert "denied no_match" in format_events(door.present_scene(create_scene(iris=2)))
    remove_person(fake_roster, "Bo")
    assert "recovered references" in format_events(door.run_for(1))
