"""The number of PAD rounds, which a failure raises and only a pass lowers. With the fake recogniser."""

import pytest

from device.service.simulation import render_empty_scene
from tests.door_support import (
    create_substitution_scene,
    format_events,
    list_activation_times,
    present_until_decided,
)
from tests.fake_recogniser import create_scene
from trainer.synthetic.pupils import get_fixed_size

pytestmark = pytest.mark.usefixtures("fake_roster")

ADA, BO = create_scene(iris=1), create_scene(iris=2)
STILL_OF_ADA = create_scene(iris=1, pupil=get_fixed_size)


def count_rounds(door, scene, lamp="light"):
    """Return how many rounds a presentation takes, which must be granted."""
    previous_count = len(list_activation_times(door, lamp))
    assert "unlocked match" in format_events(door.present_scene(scene, 0.3))
    return len(list_activation_times(door, lamp)) - previous_count


@pytest.mark.parametrize(("failure_count", "round_count"), [(0, 1), (1, 2), (4, 2), (5, 3), (7, 3)])
def test_failures_raise_the_round_count_until_a_pass(start_door, failure_count, round_count):
    door = start_door(lockout={"failures": 100})
    for _ in range(failure_count):
        door.present_scene(STILL_OF_ADA)
    assert [count_rounds(door, ADA), count_rounds(door, ADA)] == [round_count, 1]


def test_interruption_raises_the_round_count(start_door):
    door = start_door()
    scene = create_substitution_scene(STILL_OF_ADA, render_empty_scene)
    assert present_until_decided(door, scene) == "denied Ada pad_eye_lost"
    assert [count_rounds(door, ADA), count_rounds(door, ADA)] == [2, 1]


def test_interruption_does_not_lower_the_round_count(start_door):
    door = start_door(lockout={"failures": 100})
    for scene in [*[STILL_OF_ADA] * 5, create_substitution_scene(STILL_OF_ADA, render_empty_scene)]:
        door.present_scene(scene)
    assert count_rounds(door, ADA) == 3


def test_failure_applies_to_everyone_until_a_pass_and_to_its_person_until_theirs(start_door):
    door = start_door()
    door.present_scene(STILL_OF_ADA)
    assert [count_rounds(door, scene) for scene in (BO, BO, ADA, ADA)] == [2, 1, 2, 1]


def test_waiting_does_not_lower_the_round_count(start_door):
    door = start_door()
    door.present_scene(STILL_OF_ADA)
    door.sleep_for(1000)  # beyond the longest lockout
    assert count_rounds(door, ADA) == 2


def test_passing_only_the_first_round_is_a_failure(start_door):
    door = start_door(recognition={"challenge_rounds": 2})

    def render_frame(outputs, time):
        is_first_round = len(door.get_output_history("light")) < 3
        return (ADA if is_first_round else STILL_OF_ADA)(outputs, time)

    assert present_until_decided(door, render_frame) == "denied Ada pad_no_pupil_response"


@pytest.mark.parametrize("round_count", [1, 2, 5])
@pytest.mark.parametrize(("policy", "lamp"), [("iris", "light"), ("ear", "left_lamp")])
def test_configured_round_count_is_the_minimum(start_door, policy, lamp, round_count):
    door = start_door(recognition={"policy": policy, "challenge_rounds": round_count})
    assert count_rounds(door, create_scene(iris=1, ear=1), lamp) == round_count


def test_flat_ear_raises_the_round_count_of_the_ear_only(start_door):
    door = start_door(recognition={"policy": "either"})
    assert present_until_decided(door, create_scene(ear=1, flat=True)) == "denied Ada pad_no_relief"
    assert [count_rounds(door, ADA), count_rounds(door, create_scene(ear=1), "left_lamp")] == [1, 2]
