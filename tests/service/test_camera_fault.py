"""The simulated door behind a faulty camera."""

from itertools import count, product

import pytest

from device.readers.camera.reader import IMAGE_COMPONENT
from tests.camera_faults import (
    FIRST_IMPOSTOR,
    FIXED_FAULTS,
    add_flicker,
    add_mesh,
    add_smudge,
    apply_fault,
    enrol_members,
    get_fault_name,
    list_aligned_impostor_frames,
)
from tests.door_support import format_events
from tests.support import get_eye_image
from trainer.synthetic.pupils import get_fixed_size
from trainer.synthetic.scenes import create_eye_video_scene, create_live_eye_scene


def test_fault_lasts_until_someone_is_recognised_without_a_pattern(start_door, earis):
    enrol_members(earis, add_smudge, 1)
    door = start_door(recognition={"light_challenge": False})  # it would deny a still frame anyway
    impostor_frame = list_aligned_impostor_frames(add_smudge, 1)[0]

    assert "denied camera_pattern" in format_events(door.present_scene(lambda *_: impostor_frame))
    assert door.get_output_history("relay") == [(0, False)]
    assert "clean the cover glass" in door.control_loop.get_state().faults[IMAGE_COMPONENT]

    assert format_events(door.present_scene(create_live_eye_scene(FIRST_IMPOSTOR))) == ["denied no_match"]
    door.run_for(10)
    assert IMAGE_COMPONENT in door.control_loop.get_state().faults

    assert "granted Member 1 iris" in format_events(door.present_scene(create_live_eye_scene(1, 50)))
    assert not door.control_loop.get_state().faults


@pytest.mark.parametrize("fault", [add_flicker, add_mesh], ids=get_fault_name)
def test_member_passes_the_light_challenge_under_a_periodic_fault(start_door, earis, fault):
    enrol_members(earis, fault, 1)
    door, scene, seeds = start_door(), create_live_eye_scene(1, 50), count()
    events = door.present_scene(lambda outputs, time: apply_fault(fault, scene(outputs, time), next(seeds)))
    assert format_events(events)[0] == "granted Member 1 iris"


@pytest.mark.parametrize("fault", FIXED_FAULTS, ids=get_fault_name)
def test_movement_admits_no_impostor_at_the_position_of_the_references(start_door, earis, fault):
    enrol_members(earis, fault, 1)
    door = start_door(recognition={"light_challenge": False}, lockout={"failures": 100})
    for identity, drift_radii in product(range(FIRST_IMPOSTOR, FIRST_IMPOSTOR + 2), [0.05, 0.2]):
        scene = create_eye_video_scene(get_eye_image(identity, 0), get_fixed_size, drift_radii)
        events = door.present_scene(lambda *arguments, scene=scene: apply_fault(fault, scene(*arguments), 0))
        assert [event.kind for event in events if event.kind != "fault"] == ["denied"]
