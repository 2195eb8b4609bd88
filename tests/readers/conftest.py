import pytest

from device.domain.events import EnrolmentWindowRequest


@pytest.fixture
def start_enrolling_door(start_door, fake_roster):
    """A function that starts a door in the enrolling mode, for the person `name` or else a new one."""

    def start_enrolment(name=None, **tables):
        door = start_door(**tables)
        door.control_loop.post_event(EnrolmentWindowRequest(60, name and fake_roster.get_person(name)))
        door.press_button("button", 2.5)
        door.run_for(0.1)
        return door

    return start_enrolment
