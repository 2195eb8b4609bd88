"""The button enrols without an administrator only at a door that has never had anyone."""

import pytest

from device.operations.people import change_person, remove_person
from tests.door_support import format_events, list_names
from tests.fake_recogniser import create_scene
from tests.support import run_retention


def assert_button_enrols_nobody(door):
    door.press_button("button", 2.5)
    lines = format_events(door.present_scene(create_scene(iris=9), 31))
    assert "enrolment timed out: no administrator was recognised" in lines
    assert door.get_output_history("relay") == [(0, False)]


@pytest.mark.parametrize("cause", ["removal", "expiry"])
def test_door_that_was_emptied_has_no_first_person(start_door, fake_roster, cause):
    for name in list_names(fake_roster):
        if cause == "removal":
            remove_person(fake_roster, name)
        else:
            change_person(fake_roster, name, retention_days=1)
    run_retention(fake_roster, 0, 2)
    assert_button_enrols_nobody(start_door())
    assert list_names(fake_roster) == []


def test_door_whose_roster_is_missing_has_no_first_person(start_door, fake_roster, state_directory):
    door = start_door()
    door.run_for(1)
    for path in state_directory.iterdir():
        path.unlink()
    assert_button_enrols_nobody(door)
    door.close()
    assert_button_enrols_nobody(start_door())
    assert not (state_directory / "roster.db").exists()


def test_button_writes_no_consent_note_and_is_the_actor(start_enrolling_door, fake_roster):
    start_enrolling_door().present_scene(create_scene(iris=3), 3)
    assert fake_roster.get_person("Person 3").consent is None
    [entry] = fake_roster.log.search_entries(person_name="Person 3")
    assert (entry.event, entry.actor) == ("enrolled", "button")
