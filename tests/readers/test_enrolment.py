"""Enrolment by the button, with the fake recogniser."""

from itertools import cycle

import pytest

from device.domain.events import EnrolmentWindowRequest
from device.domain.modality import Side
from device.service.simulation import render_empty_scene
from tests.door_support import create_substitution_scene, create_timed_scene, format_events, list_names
from tests.fake_recogniser import BLURRED, combine_scenes, create_scene, read_identities
from trainer.synthetic.pupils import get_fixed_size


def test_enrolment_without_an_administrator_times_out(start_door, fake_roster):
    door = start_door()
    door.press_button("button", 2.5)
    assert "enrolment timed out: no administrator was recognised" in format_events(
        door.present_scene(create_scene(iris=9), 35)
    )
    assert list_names(fake_roster) == ["Ada", "Bo"]


def test_administrator_authorises_one_enrolment(start_door, fake_roster):
    door = start_door()
    door.press_button("button", 2.5)
    events = (
        door.present_scene(create_scene(iris=1), 10)
        + door.present_scene(create_scene(iris=3), 3)
        + door.present_scene(create_scene(iris=4))
    )
    assert format_events(events) == [
        "enrolment asked for by the button",
        "enrolment Ada started: allowed by an administrator",
        "enrolled Person 3 by the button",
        "denied no_match",
    ]
    assert not fake_roster.get_person("Person 3").administrator
    assert door.get_output_history("relay") == [(0, False)]


@pytest.mark.parametrize(
    ("presented", "reason"),
    [
        ([0], "nobody came to the camera"),
        ([BLURRED], "blurred; hold still"),
        ([2], "the person at the camera is already enrolled"),
        (range(3, 200), "the images do not match one another"),
    ],
)
def test_timeout_stores_nothing_and_reports_the_reason(start_enrolling_door, fake_roster, presented, reason):
    scenes = cycle([create_scene(iris=number) if number else render_empty_scene for number in presented])
    door = start_enrolling_door()
    scene = create_timed_scene(lambda outputs, time: next(scenes)(outputs, time), 31, render_empty_scene)
    [event_line] = format_events(door.present_scene(scene, 31))
    assert event_line.startswith(f"enrolment timed out: {reason}")
    assert list_names(fake_roster) == ["Ada", "Bo"]


def test_enrolment_rejects_still_image(start_enrolling_door, fake_roster):
    events = start_enrolling_door().present_scene(create_scene(iris=3, pupil=get_fixed_size), 30)
    assert format_events(events)[0] == "enrolment timed out: the pupil did not answer the light"
    assert list_names(fake_roster) == ["Ada", "Bo"]


def test_both_modalities_are_stored_in_one_transaction(start_enrolling_door, fake_roster):
    door = start_enrolling_door(recognition={"policy": "both"})
    door.present_scene(create_scene(iris=3), 10)
    assert list_names(fake_roster) == ["Ada", "Bo"]
    door.present_scene(create_scene(ear=3), 4)
    assert set(fake_roster.get_person("Person 3").modalities) == {"iris", "ear"}


def test_samples_of_a_timed_out_enrolment_are_discarded(start_enrolling_door, fake_roster):
    door = start_enrolling_door(recognition={"policy": "both"})
    door.present_scene(create_scene(iris=3), 10)
    door.run_for(25)
    door.control_loop.post_event(EnrolmentWindowRequest(60))
    door.press_button("button", 2.5)
    door.present_scene(create_scene(ear=4), 10)
    assert list_names(fake_roster) == ["Ada", "Bo"]


def test_still_with_another_live_eye_for_the_light_is_not_stored(start_enrolling_door, fake_roster):
    scene = create_substitution_scene(create_scene(iris=3, pupil=get_fixed_size), create_scene(iris=4))
    events = start_enrolling_door().present_scene(scene, 30)
    assert format_events(events)[0].startswith("enrolment timed out")
    assert list_names(fake_roster) == ["Ada", "Bo"]


@pytest.mark.parametrize("still_seconds", [0.3, 1.0, 1.9, 2.1, 2.2, 2.3, 2.4, 2.6, 3.0])
def test_still_followed_by_a_live_eye_stores_only_the_live_eye(
    start_enrolling_door, fake_roster, still_seconds
):
    door = start_enrolling_door()
    still = create_scene(iris=3, pupil=get_fixed_size, sharpness=200)
    door.present_scene(
        create_timed_scene(still, door.get_monotonic_time() + still_seconds, create_scene(iris=4)), 12
    )
    assert read_identities(fake_roster, "Person 3") == {(4, None)}


def test_both_eyes_are_stored_with_their_sides(start_enrolling_door, fake_roster):
    door = start_enrolling_door()
    door.present_scene(
        combine_scenes(create_scene(iris=3, side=Side.RIGHT), create_scene(iris=4, side=Side.LEFT))
    )
    assert read_identities(fake_roster, "Person 3") == {(3, Side.RIGHT), (4, Side.LEFT)}
    for identity in (3, 4):
        assert "granted Person 3 iris" in format_events(door.present_scene(create_scene(iris=identity)))


@pytest.mark.parametrize(("live_side", "still_side"), [(Side.LEFT, Side.RIGHT), (Side.RIGHT, Side.LEFT)])
def test_eye_whose_pupil_does_not_respond_is_not_stored(
    start_enrolling_door, fake_roster, live_side, still_side
):
    still = create_scene(iris=3, side=still_side, pupil=get_fixed_size)
    start_enrolling_door().present_scene(combine_scenes(still, create_scene(iris=4, side=live_side)))
    assert read_identities(fake_roster, "Person 3") == {(4, live_side)}


def test_unenrolled_eye_of_a_member_is_not_stored_as_a_new_person(start_enrolling_door, fake_roster):
    face = combine_scenes(create_scene(iris=3, side=Side.RIGHT), create_scene(iris=2, side=Side.LEFT))
    events = start_enrolling_door().present_scene(face, 30)
    assert format_events(events)[0] == "enrolment timed out: the person at the camera is already enrolled"
    assert list_names(fake_roster) == ["Ada", "Bo"]


def test_flat_ear_is_not_stored(start_enrolling_door, fake_roster):
    door = start_enrolling_door(recognition={"policy": "ear"})
    events = door.present_scene(create_scene(ear=3, flat=True), 40)
    assert format_events(events)[1] == "enrolment timed out: the ear looks flat under the two lamps"
    assert list_names(fake_roster) == ["Ada", "Bo"]
