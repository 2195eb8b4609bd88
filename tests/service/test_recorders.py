from datetime import UTC, datetime

from device.operations.people import change_person
from device.service.recorders import JournalRecorder, RosterRecorder
from tests.fake_recogniser import create_scene


def test_audit_log_names_the_person_and_the_journal_does_not(
    start_door, fake_roster, state_directory, caplog
):
    caplog.set_level("INFO")
    door = start_door()
    door.control_loop.start_adapter(RosterRecorder(state_directory))
    door.control_loop.start_adapter(JournalRecorder())
    [granted, _] = door.present_scene(create_scene(iris=1))
    door.close()
    entries = [(entry.event, entry.person) for entry in fake_roster.log.search_entries(limit=4)]
    assert entries == [("granted", "Ada"), ("unlocked", None), ("locked", None), ("stopped", None)]
    ada = fake_roster.get_person("Ada")
    assert ada.last_used == max(datetime.fromtimestamp(granted.unix_time, UTC), ada.enrolled)
    assert caplog.messages == ["granted: iris", "unlocked: match", "locked", "stopped"]


def test_last_use_is_recorded_by_id_if_the_name_changes_hands_before_the_write(
    start_door, fake_roster, state_directory
):
    door = start_door()
    link = door.control_loop.create_link()
    door.present_scene(create_scene(iris=1))
    change_person(fake_roster, "Ada", name="Countess")
    change_person(fake_roster, "Bo", name="Ada")
    link.request_stop()
    RosterRecorder(state_directory).run_until_stopped(link)
    assert [person.name for person in fake_roster.list_people() if person.last_used] == ["Countess"]
