"""An enrolment window for an existing person, and closing a window, with the fake recogniser."""

import pytest

from device.domain.events import EnrolmentWindowRequest
from device.domain.modality import Modality, Side
from device.operations.people import remove_person
from tests.door_support import format_events, list_activation_times, list_names, present_until_decided
from tests.fake_recogniser import combine_scenes, create_scene, read_identities
from trainer.synthetic.pupils import get_fixed_size

FACE = combine_scenes(create_scene(iris=3, side=Side.RIGHT), create_scene(iris=4, side=Side.LEFT))
CLOSING_EVENTS = ["enrolment window closed", "enrolment stopped: the window was closed"]


def close_window_when(door, condition, scene):
    """Return `scene`, which closes the window in the first frame that meets `condition(outputs, time)`."""
    is_closed = False

    def render_frame(outputs, time):
        nonlocal is_closed
        if not is_closed and condition(outputs, time):
            is_closed = True
            door.control_loop.post_event(EnrolmentWindowRequest(0))
            door.control_loop.run_cycle(0)  # as its own thread would, at once
        return scene(outputs, time)

    return render_frame


def test_same_eye_is_added_to_the_person(start_enrolling_door, fake_roster):
    events = start_enrolling_door("Bo").present_scene(create_scene(iris=2, score=19))
    assert format_events(events) == ["enrolled Bo by the button"]
    assert list_names(fake_roster) == ["Ada", "Bo"]
    assert len(fake_roster.references.read_references(fake_roster.get_person("Bo").id, Modality.IRIS)) > 1


def test_other_eye_is_added_to_the_person(start_enrolling_door, fake_roster):
    door = start_enrolling_door("Bo")
    door.present_scene(create_scene(iris=3))
    assert list_names(fake_roster) == ["Ada", "Bo"]
    assert read_identities(fake_roster, "Bo") == {(2, None), (3, None)}
    assert present_until_decided(door, create_scene(iris=3)) == "granted Bo iris"


def test_person_presents_only_the_missing_modality(start_enrolling_door, fake_roster):
    start_enrolling_door().present_scene(create_scene(iris=3))
    door = start_enrolling_door("Person 3", recognition={"policy": "both"})
    assert format_events(door.present_scene(create_scene(ear=3)))[-1] == "enrolled Person 3 by the button"
    assert list_names(fake_roster) == ["Ada", "Bo", "Person 3"]
    assert present_until_decided(door, create_scene(iris=3, ear=3)) == "granted Person 3 iris and ear"


def test_person_removed_meanwhile_is_not_enrolled_again(start_enrolling_door, fake_roster):
    door = start_enrolling_door("Bo")
    remove_person(fake_roster, "Bo")
    assert format_events(door.present_scene(create_scene(iris=2), 30))[0] == (
        "enrolment timed out: the person who was to be enrolled has been removed"
    )
    assert list_names(fake_roster) == ["Ada"]


def test_eye_of_another_member_is_refused(start_enrolling_door, fake_roster):
    events = start_enrolling_door("Bo").present_scene(create_scene(iris=1), 30)
    assert format_events(events)[0] == "enrolment timed out: the person at the camera is already enrolled"
    assert read_identities(fake_roster, "Bo") == {(2, None)}


@pytest.mark.parametrize("side", [Side.LEFT, None])
def test_third_eye_is_refused(start_enrolling_door, fake_roster, side):
    start_enrolling_door().present_scene(FACE)
    start_enrolling_door("Person 3").present_scene(create_scene(iris=9, side=side))
    assert read_identities(fake_roster, "Person 3") == {(3, Side.RIGHT), (4, Side.LEFT)}


@pytest.mark.parametrize(
    "condition",
    [
        lambda outputs, time: True,
        lambda outputs, time: time >= 4,
        lambda outputs, time: "light" in outputs,
        lambda outputs, time: "left_lamp" in outputs,
    ],
    ids=["first frame", "collection", "light challenge", "relief check"],
)
@pytest.mark.parametrize("name", [None, "Bo"])
def test_closing_the_window_stores_nothing(start_enrolling_door, fake_roster, condition, name):
    door = start_enrolling_door(name, recognition={"policy": "both"})
    revision = fake_roster.read_revision()
    events = door.present_scene(close_window_when(door, condition, create_scene(iris=3, ear=3)), 10)
    assert [line for line in format_events(events) if "turn the head" not in line][:2] == CLOSING_EVENTS
    assert fake_roster.read_revision() == revision
    assert list_names(fake_roster) == ["Ada", "Bo"]


def test_closing_the_window_ends_the_light_challenge(start_enrolling_door):
    door = start_enrolling_door(recognition={"challenge_rounds": 3})
    door.present_scene(close_window_when(door, lambda outputs, _: "light" in outputs, create_scene(iris=3)))
    assert len(list_activation_times(door, "light")) == 1


def test_stopped_enrolment_logs_no_retake(start_enrolling_door):
    door, still = start_enrolling_door(), create_scene(iris=3, pupil=get_fixed_size)
    events = door.present_scene(close_window_when(door, lambda outputs, _: "light" in outputs, still))
    assert format_events(events) == CLOSING_EVENTS


def test_stopped_enrolment_is_not_completed_by_the_next_window(start_enrolling_door, fake_roster):
    """The window is closed, opened for a new person and used, all within Bo's light challenge."""
    door, eye = start_enrolling_door("Bo", recognition={"challenge_rounds": 3}), create_scene(iris=3)

    def render_frame(outputs, time):
        if light_times := list_activation_times(door, "light"):
            if requests:
                door.control_loop.post_event(requests.pop(0))
            door.set_input("button", time - light_times[0] < 2.3, 0)
        return eye(outputs, time)

    requests = [EnrolmentWindowRequest(0), EnrolmentWindowRequest(60)]
    events = format_events(door.present_scene(render_frame, 6))
    assert "enrolment started: allowed by the open window" in events
    assert read_identities(fake_roster, "Bo") == {(2, None)}
