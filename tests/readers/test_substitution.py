"""PAD must see one eye or ear, which is the one that matched. With the fake recogniser."""

import pytest

from device.domain.modality import Side
from device.service.simulation import render_empty_scene
from tests.door_support import (
    create_scene_sequence,
    create_substitution_scene,
    list_activation_times,
    present_until_decided,
)
from tests.fake_recogniser import combine_scenes, create_scene
from trainer.synthetic.pupils import create_swapped_pupil, get_fixed_size

pytestmark = pytest.mark.usefixtures("fake_roster")

STILL = create_scene(iris=1, pupil=get_fixed_size)


@pytest.mark.parametrize(
    "substitute",
    [create_scene(iris=9), create_scene(iris=2), render_empty_scene],
    ids=["impostor", "member", "nothing"],
)
def test_substituting_another_eye_at_the_light_fails_pad(start_door, substitute):
    scene = create_substitution_scene(STILL, substitute)
    assert present_until_decided(start_door(), scene) == "denied Ada pad_eye_lost"


def test_substituting_another_eye_after_the_match_fails_pad(start_door):
    scene = create_scene_sequence(STILL, create_scene(iris=9))
    assert present_until_decided(start_door(), scene) == "denied Ada pad_eye_lost"


@pytest.mark.parametrize("frame_rate", [10, 20, 60])
@pytest.mark.parametrize("live_sharpness", [50, 200])
@pytest.mark.parametrize("photograph_count", [1, 2])
def test_live_eye_only_in_mid_constriction_is_denied(
    start_door, photograph_count, live_sharpness, frame_rate
):
    """With two photographs, the second shows the constricted pupil."""
    granted_cases = []
    for start_seconds, end_seconds in [(0.2, 0.5), (0.25, 0.45), (0.3, 0.45), (0.3, 0.5), (0.35, 0.5)]:
        for seed in range(2):
            door = start_door(seed)
            door.frame_rate = frame_rate
            pupil = get_fixed_size if photograph_count == 1 else create_swapped_pupil(0.4, 0.12)
            live_eye = create_scene(iris=9, sharpness=live_sharpness)
            scene = create_substitution_scene(
                create_scene(iris=1, pupil=pupil), live_eye, start_seconds, end_seconds
            )
            if not present_until_decided(door, scene).startswith("denied Ada pad_"):
                granted_cases.append((start_seconds, end_seconds, seed))
    assert granted_cases == []


@pytest.mark.parametrize("frame_rate", [20, 60])
def test_live_eye_interleaved_with_a_sharper_still_is_denied(start_door, frame_rate):
    """The still is in one frame of each 0.1 s."""
    still, live_eye = create_scene(iris=1, pupil=get_fixed_size, sharpness=200), create_scene(iris=9)
    door = start_door()
    door.frame_rate = frame_rate

    def render_frame(outputs, time):
        return (live_eye if round(time * frame_rate) % (frame_rate // 10) else still)(outputs, time)

    assert present_until_decided(door, render_frame).startswith("denied Ada pad_")


@pytest.mark.parametrize(("live_side", "still_side"), [(Side.LEFT, Side.RIGHT), (Side.RIGHT, Side.LEFT)])
def test_live_eye_beside_a_still_is_denied(start_door, live_side, still_side):
    face = combine_scenes(
        create_scene(iris=9, side=live_side), create_scene(iris=1, pupil=get_fixed_size, side=still_side)
    )
    assert present_until_decided(start_door(), face) == "denied Ada pad_no_pupil_response"


def test_each_round_must_show_the_eye_that_matched(start_door):
    door = start_door(recognition={"challenge_rounds": 2})
    member, impostor = create_scene(iris=1), create_scene(iris=9)

    def render_frame(outputs, time):
        is_first_round = len(door.get_output_history("light")) < 3
        return (member if is_first_round else impostor)(outputs, time)

    assert present_until_decided(door, render_frame) == "denied Ada pad_eye_lost"
    assert len(list_activation_times(door, "light")) == 2


def test_substituting_another_ear_fails_pad(start_door):
    scene = create_scene_sequence(create_scene(ear=1, flat=True), create_scene(ear=9))
    assert (
        present_until_decided(start_door(recognition={"policy": "ear"}), scene) == "denied Ada pad_ear_lost"
    )
