"""The lockout counts presentations. With the fake recogniser."""

import numpy as np
import pytest

from device.domain.events import LockoutResetRequest
from device.domain.modality import Side
from device.service.simulation import render_empty_scene
from tests.door_support import (
    create_substitution_scene,
    create_timed_scene,
    format_events,
    list_activation_times,
    present_until_decided,
)
from tests.fake_recogniser import BLURRED, combine_scenes, create_scene
from trainer.synthetic.pupils import get_fixed_size

pytestmark = pytest.mark.usefixtures("fake_roster")

ADA, IMPOSTOR = create_scene(iris=1), create_scene(iris=9)
NO_MATCH, GRANT_EVENTS = "denied no_match", ["granted Ada iris", "unlocked match"]


def get_failure_count(door):
    return door.control_loop.get_state().failure_count


@pytest.fixture
def locked_out_door(start_door):
    door = start_door(lockout={"failures": 1})
    assert format_events(door.present_scene(IMPOSTOR))[-1] == "lockout 30 s, after 1 failed attempts"
    return door


@pytest.mark.parametrize("policy", ["iris", "either", "both"])
def test_impostor_standing_for_minutes_is_one_failure(start_door, policy):
    door = start_door(recognition={"policy": policy})
    assert format_events(door.present_scene(create_scene(iris=9, ear=9), 120)) == [NO_MATCH]
    assert get_failure_count(door) == 1


def test_blinking_impostor_is_one_failure(start_door):
    def render_frame(outputs, time):
        return (render_empty_scene if time % 3 > 2.6 else IMPOSTOR)(outputs, time)

    assert format_events(start_door().present_scene(render_frame, 30)) == [NO_MATCH]


def test_still_left_at_the_camera_is_one_failure_and_one_pulse(start_door):
    door = start_door()
    events = door.present_scene(create_scene(iris=1, pupil=get_fixed_size), 30)
    assert format_events(events) == ["denied Ada pad_no_pupil_response"]
    assert (get_failure_count(door), len(list_activation_times(door, "light"))) == (1, 1)


def test_member_is_granted_after_an_impostor_with_no_gap(start_door):
    door = start_door()
    events = door.present_scene(create_timed_scene(IMPOSTOR, 20, ADA), 21)
    assert format_events(events) == [NO_MATCH, *GRANT_EVENTS]
    assert get_failure_count(door) == 0


def test_member_is_granted_while_a_denied_person_stays_in_view(start_door):
    impostor, member = create_scene(iris=9, side=Side.RIGHT), create_scene(iris=1, side=Side.LEFT)
    events = start_door().present_scene(create_timed_scene(impostor, 5, combine_scenes(impostor, member)), 15)
    assert format_events(events)[:3] == [NO_MATCH, *GRANT_EVENTS]


def test_denied_member_can_return_despite_a_static_false_detection(start_door):
    """Something in the background fails the quality checks in every frame."""
    door, background = start_door(), create_scene(iris=BLURRED, side=Side.LEFT)
    events = []
    for scene, seconds in [
        (combine_scenes(background, create_scene(iris=1, score=2)), 2),
        (background, 20),
        (combine_scenes(background, ADA), 3),
    ]:
        door.scene = scene
        events += format_events(door.run_for(seconds))
    assert [line for line in events if not line.startswith("retake")] == [NO_MATCH, *GRANT_EVENTS]


def test_five_presentations_start_a_lockout(start_door):
    door = start_door()
    events = [event for _ in range(5) for event in door.present_scene(IMPOSTOR)]
    assert format_events(events) == [*[NO_MATCH] * 5, "lockout 30 s, after 5 failed attempts"]


def test_five_impostors_with_no_gap_start_a_lockout(start_door):
    scenes = [create_scene(iris=identity) for identity in range(10, 16)]
    events = start_door().present_scene(lambda outputs, time: scenes[int(time / 3)](outputs, time), 17)
    assert format_events(events) == [
        *[NO_MATCH] * 5,
        "lockout 30 s, after 5 failed attempts",
        "denied locked_out",
    ]


def test_member_is_logged_during_a_lockout_and_granted_when_it_ends(locked_out_door):
    locked_out_door.scene = ADA
    assert format_events(locked_out_door.run_for(25)) == ["denied Ada locked_out"]
    assert list_activation_times(locked_out_door, "light") == []
    assert format_events(locked_out_door.run_for(6)) == ["lockout_ended", *GRANT_EVENTS]


def test_each_person_is_logged_once_during_a_lockout_with_no_gap(locked_out_door):
    scene = create_timed_scene(ADA, locked_out_door.get_monotonic_time() + 3, create_scene(iris=2))
    assert format_events(locked_out_door.present_scene(scene, 8)) == [
        "denied Ada locked_out",
        "denied Bo locked_out",
    ]


def test_signals_during_a_lockout_do_not_show_whether_a_person_matched(locked_out_door):
    door, histories = locked_out_door, []
    for scene in (ADA, IMPOSTOR):
        start_time, start_index = door.get_monotonic_time(), len(door.board.history)
        door.present_scene(scene, 2.5)
        histories.append(np.array(door.board.history[start_index:]) - (start_time, 0, 0))
    assert histories[0] == pytest.approx(histories[1], abs=0.06)


def test_presentations_during_a_lockout_do_not_extend_it(locked_out_door):
    events = [event for _ in range(3) for event in locked_out_door.present_scene(IMPOSTOR)]
    assert format_events(events + locked_out_door.run_for(22)) == [
        *["denied locked_out"] * 3,
        "lockout_ended",
    ]


def test_reset_admits_the_waiting_member(locked_out_door):
    locked_out_door.scene = ADA
    locked_out_door.run_for(4)
    locked_out_door.control_loop.post_event(LockoutResetRequest())
    assert format_events(locked_out_door.run_for(2))[1:] == ["lockout_ended", *GRANT_EVENTS]


def test_poor_frames_are_not_failures(start_door):
    door = start_door(lockout={"failures": 1})
    door.present_scene(create_scene(iris=BLURRED), 10)
    assert get_failure_count(door) == 0


@pytest.mark.parametrize("departure_seconds", [0, 0.2, 0.35])
def test_leaving_in_mid_challenge_is_not_a_failure(start_door, departure_seconds):
    door = start_door(lockout={"failures": 1})
    scene = create_substitution_scene(ADA, render_empty_scene, departure_seconds)
    assert present_until_decided(door, scene) == "denied Ada pad_eye_lost"
    assert get_failure_count(door) == 0


def test_leaving_before_the_light_is_not_a_failure(start_door):
    door = start_door(lockout={"failures": 1})
    assert present_until_decided(door, create_timed_scene(ADA, 0.1, render_empty_scene)) == (
        "denied Ada pad_eye_lost"
    )
    assert (get_failure_count(door), list_activation_times(door, "light")) == (0, [])


@pytest.mark.parametrize(("ear", "failure_count"), [(0, 0), (BLURRED, 0), (9, 1), (2, 1)])
def test_second_factor_is_a_failure_only_if_it_was_compared(start_door, ear, failure_count):
    door = start_door(recognition={"policy": "both"})
    assert present_until_decided(door, create_scene(iris=1, ear=ear)).startswith("denied Ada")
    assert get_failure_count(door) == failure_count
