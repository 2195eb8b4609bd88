"""The policies and their thresholds, with the fake recogniser."""

import math

import pytest

from device.domain.modality import Side
from device.operations.people import remove_person
from tests.door_support import create_timed_scene, present_until_decided
from tests.fake_recogniser import combine_scenes, create_scene
from trainer.synthetic.pupils import LivePupil, get_fixed_size

pytestmark = pytest.mark.usefixtures("fake_roster")

NO_MATCH = "denied no_match"


@pytest.mark.parametrize(
    ("policy", "presented", "expected"),
    [
        ("iris", {"iris": 1}, "granted Ada iris"),
        ("iris", {"iris": 9, "ear": 1}, NO_MATCH),
        ("ear", {"ear": 2}, "granted Bo ear"),
        ("ear", {"iris": 1, "ear": 9}, NO_MATCH),
        ("either", {"iris": 1}, "granted Ada iris"),
        ("either", {"iris": 9, "ear": 2}, "granted Bo ear"),
        ("either", {"iris": 9, "ear": 9}, NO_MATCH),
        ("both", {"iris": 1, "ear": 1}, "granted Ada iris and ear"),
        ("both", {"iris": 1}, "denied Ada ear_not_matched"),
        ("both", {"iris": 9, "ear": 1}, "denied Ada iris_not_matched"),
        ("both", {"iris": 1, "ear": 2}, "denied Ada factor_mismatch"),
        ("both", {"iris": 1, "ear": 1, "flat": True}, "denied Ada pad_no_relief"),
        ("iris", {"iris": 1, "pupil": get_fixed_size}, "denied Ada pad_no_pupil_response"),
    ],
)
def test_policy_decides_from_the_presented_modalities(start_door, policy, presented, expected):
    door = start_door(recognition={"policy": policy})
    assert present_until_decided(door, create_scene(**presented)) == expected
    assert any(on for _, on in door.get_output_history("relay")) == expected.startswith("granted")
    assert not door.get_active_outputs() & {"light", "left_lamp", "right_lamp"}


@pytest.mark.parametrize(("ear_shown_at", "kind"), [(6, "granted"), (12, "denied")])
def test_second_factor_must_arrive_within_its_timeout(start_door, ear_shown_at, kind):
    door = start_door(recognition={"policy": "both"})
    scene = create_timed_scene(create_scene(iris=1), ear_shown_at, create_scene(ear=1))
    assert door.present_scene(scene)[0].kind == kind


def test_each_camera_is_searched_only_for_its_modality(start_door):
    door = start_door(recognition={"policy": "both"}, ear_camera={"kind": "usb"})
    door.ear_scene = create_scene(iris=2, ear=1)
    assert present_until_decided(door, create_scene(iris=1, ear=2)) == "granted Ada iris and ear"


@pytest.mark.parametrize(
    ("policy", "rate", "modality", "expected_fpir"),
    [
        ("iris", None, "iris", 1e-4),
        ("ear", None, "ear", 1e-3),
        ("ear", 1e-6, "ear", 1e-6),
        ("either", None, "ear", 5e-5),
        ("either", 1e-2, "iris", 5e-3),
        ("both", 1e-6, "iris", 1e-6),
    ],
)
@pytest.mark.parametrize(("margin", "kind"), [(0.1, "granted"), (-0.1, "denied")])
def test_threshold_accounts_for_policy_frames_and_templates(
    start_door, policy, rate, modality, expected_fpir, margin, kind
):
    door = start_door(recognition={"policy": policy, "stranger_rate": rate, "frames": 4})
    threshold = math.log10(4 * 2 / expected_fpir)  # four frames, two templates
    presented = {"iris": 1, "ear": 1} if policy == "both" else {modality: 1}
    assert door.present_scene(create_scene(**presented, score=threshold + margin))[0].kind == kind


@pytest.mark.parametrize(("margin", "kind"), [(0.1, "granted"), (-0.1, "denied")])
def test_threshold_accounts_for_both_eyes(start_door, margin, kind):
    threshold = math.log10(3 * 2 * 2 / 1e-4)  # three frames, two eyes, two templates
    face = combine_scenes(
        create_scene(iris=9, side=Side.RIGHT), create_scene(iris=1, score=threshold + margin, side=Side.LEFT)
    )
    assert start_door().present_scene(face)[0].kind == kind


def test_person_removed_during_pad_is_denied(start_door, fake_roster):
    pupil = LivePupil()

    def get_pupil_size(time, is_lit):
        if is_lit and fake_roster.find_by_name("Bo"):
            remove_person(fake_roster, "Bo")
        return pupil(time, is_lit)

    assert start_door().present_scene(create_scene(iris=2, pupil=get_pupil_size))[0].kind == "denied"
