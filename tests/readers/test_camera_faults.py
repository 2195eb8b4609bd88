"""Stalled, slow, dead and returning cameras on simulated time, with the fake recogniser."""

import pytest

from device.domain.errors import HardwareError
from device.service.simulation import render_empty_scene
from tests.door_support import create_timed_scene, format_events, list_activation_times, present_until_decided
from tests.fake_recogniser import create_scene

pytestmark = pytest.mark.usefixtures("fake_roster")

ADA = create_scene(iris=1, ear=1)
CAMERAS = {"camera": "scene", "ear camera": "ear_scene"}  # each fault component's attribute of `Simulation`


def raise_camera_error(_outputs, _time):
    raise HardwareError("unplugged")


@pytest.fixture
def start_two_camera_door(start_door):
    """A function that starts a door at which Ada stands, with the camera of `dead_component` unplugged."""

    def start_with_dead_camera(policy, dead_component):
        door = start_door(recognition={"policy": policy}, ear_camera={"kind": "usb"})
        door.scene = door.ear_scene = ADA
        setattr(door, CAMERAS[dead_component], raise_camera_error)
        return door

    return start_with_dead_camera


def test_stall_during_the_light_switches_it_off_and_is_not_a_failure(start_door):
    door = start_door()

    def stall_during_light(outputs, time):
        if "light" in outputs:
            door.frame_rate = 0.01
        return ADA(outputs, time)

    door.scene = stall_during_light
    assert format_events(door.run_for(0.1)) == ["denied Ada pad_eye_lost"]
    _, (on_time, _), (off_time, _) = door.get_output_history("light")
    assert off_time - on_time <= 2
    assert door.control_loop.get_state().failure_count == 0
    door.frame_rate, door.scene = 20, ADA
    assert "granted Ada iris" in format_events(door.run_for(5))


@pytest.mark.parametrize("frame_rate", [0.6, 1, 2])
def test_camera_too_slow_for_pad_counts_no_failure_and_relocks_on_time(start_door, frame_rate):
    door = start_door()
    door.frame_rate = frame_rate
    door.press_button("exit_button", 0.1)
    events = door.present_scene(ADA, 20)
    _, (unlocked_at, _), (locked_at, _) = door.get_output_history("relay")
    assert locked_at - unlocked_at == pytest.approx(5, abs=0.03)
    assert "denied Ada pad_eye_lost" in format_events(events)
    assert door.control_loop.get_state().failure_count == 0


def test_fault_is_logged_once_and_a_returning_camera_grants(start_door):
    events = start_door().present_scene(create_timed_scene(raise_camera_error, 30, ADA), 31)
    assert format_events(events) == [
        "fault camera: unplugged",
        "recovered camera",
        "granted Ada iris",
        "unlocked match",
    ]


@pytest.mark.parametrize(("dead_component", "modality"), [("camera", "ear"), ("ear camera", "iris")])
def test_either_policy_grants_with_one_dead_camera(start_two_camera_door, dead_component, modality):
    door = start_two_camera_door("either", dead_component)
    assert format_events(door.run_for(2)) == [
        f"fault {dead_component}: unplugged",
        f"granted Ada {modality}",
        "unlocked match",
    ]
    setattr(door, CAMERAS[dead_component], render_empty_scene)
    assert format_events(door.run_for(1)) == [f"recovered {dead_component}"]


@pytest.mark.parametrize("dead_component", CAMERAS)
def test_both_policy_grants_nobody_and_counts_no_failure_with_one_dead_camera(
    start_two_camera_door, dead_component
):
    door = start_two_camera_door("both", dead_component)
    assert format_events(door.run_for(30)) == [f"fault {dead_component}: unplugged"]
    assert (door.control_loop.get_state().failure_count, list_activation_times(door, "relay")) == (0, [])
    door.scene = door.ear_scene = ADA
    assert format_events(door.run_for(1))[:2] == [f"recovered {dead_component}", "granted Ada iris and ear"]


def test_ear_camera_that_dies_during_the_iris_challenge_counts_no_failure(start_door):
    door = start_door(recognition={"policy": "both"}, ear_camera={"kind": "usb"})
    door.ear_scene = create_timed_scene(render_empty_scene, 0.3, raise_camera_error)
    assert present_until_decided(door, ADA) == "denied Ada ear_not_matched"
    state = door.control_loop.get_state()
    assert (state.failure_count, state.faults) == (0, {"ear camera": "unplugged"})


def test_shared_camera_has_one_fault(start_door):
    door = start_door(recognition={"policy": "either"})
    door.scene = raise_camera_error
    assert format_events(door.run_for(5)) == ["fault camera: unplugged"]
