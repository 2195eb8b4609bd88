"""The signal and the log entry for unusable frames, with the fake recogniser."""

import pytest

from tests.door_support import create_timed_scene, format_events, list_activation_times
from tests.fake_recogniser import BLURRED, create_scene

pytestmark = pytest.mark.usefixtures("fake_roster")

BLURRED_EYE, RETAKE = create_scene(iris=BLURRED), "retake blurred; hold still"


@pytest.mark.parametrize("frame_rate", [5, 20])
@pytest.mark.parametrize("policy", ["iris", "either"])
def test_retake_is_reported_once_per_presentation(start_door, policy, frame_rate):
    door = start_door(recognition={"policy": policy})
    door.frame_rate = frame_rate
    for _ in range(2):
        assert format_events(door.present_scene(BLURRED_EYE, 30)) == [RETAKE]
    assert len(list_activation_times(door, "red")) == 4  # two flashes each


def test_approaching_member_gets_no_retake(start_door):
    events = start_door().present_scene(create_timed_scene(BLURRED_EYE, 1, create_scene(iris=1)), 2)
    assert format_events(events) == ["granted Ada iris", "unlocked match"]


def test_member_is_granted_after_a_retake(start_door):
    events = start_door().present_scene(create_timed_scene(BLURRED_EYE, 4, create_scene(iris=1)), 5)
    assert format_events(events) == [RETAKE, "granted Ada iris", "unlocked match"]


def test_departing_member_gets_no_retake(start_door):
    events = start_door().present_scene(create_timed_scene(create_scene(iris=1), 2, BLURRED_EYE), 4)
    assert "retake" not in [event.kind for event in events]


def test_blurred_person_gets_a_retake_after_an_impostor_with_no_gap(start_door):
    events = start_door().present_scene(create_timed_scene(create_scene(iris=9), 3, BLURRED_EYE), 30)
    assert format_events(events) == ["denied no_match", RETAKE]
