"""The whole door on simulated time, with real models and generated irises and ears."""

from unittest.mock import ANY

import pytest

from device.domain.modality import Modality
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache
from device.operations.people import change_person, remove_person
from device.operations.template_encoder import TemplateEncoder, activate_model
from device.recognition.model import STARTER_PATHS
from tests.door_support import create_substitution_scene, format_events, present_until_decided
from tests.support import build_negated_model, enrol_identity
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.ears import render_ear
from trainer.synthetic.irises import render_eye
from trainer.synthetic.pupils import LivePupil, create_shrinking_pupil, create_swapped_pupil, get_fixed_size
from trainer.synthetic.scenes import (
    create_live_ear_scene,
    create_live_eye_scene,
    create_photograph_scene,
    create_printed_ear_scene,
)

OFF = [(0, False)]
OUTPUTS = ["relay", "green", "red", "buzzer", "alarm", "light", "left_lamp", "right_lamp"]


def enrol_eyes(roster, **identities):
    for name, identity in identities.items():
        enrol_identity(roster, name, identity, shots=(100, 101, 102))


def measure_pulses(door, since=0):
    """Return the duration of every pulse of each output, which must start and end off."""
    pulses = {}
    for role in OUTPUTS:
        initial, *changes = door.get_output_history(role)
        assert initial == (0, False)
        edges = [time for time, _ in changes if time >= since]
        if edges:
            pulses[role] = [
                pytest.approx(off - on, abs=0.03) for on, off in zip(edges[::2], edges[1::2], strict=True)
            ]
    return pulses


GRANT_PULSES = {"light": [ANY], "relay": [5], "green": [5], "buzzer": [0.15]}
DENIAL_PULSES = {"red": [1], "buzzer": [0.15, 0.15]}


@pytest.mark.parametrize(
    "enrolled", [{"Ada": 1}, {"Bo": 2, "Ada": 1, "Cy": 3}], ids=["alone", "among others"]
)
@pytest.mark.parametrize("inverted", [[], OUTPUTS], ids=["active high", "active low"])
def test_enrolled_person_is_granted(start_door, roster, enrolled, inverted):
    enrol_eyes(roster, **enrolled)
    door = start_door(pins={"inverted": inverted})
    assert format_events(door.present_scene(create_live_eye_scene(1)) + door.run_for(6)) == [
        "granted Ada iris",
        "unlocked match",
        "locked",
    ]
    assert measure_pulses(door) == GRANT_PULSES
    assert door.get_output_history("relay")[1][0] >= door.get_output_history("light")[2][0]


@pytest.mark.parametrize("enrolled", [{"Ada": 1}, {"Bo": 2, "Ada": 1}], ids=["one enrolled", "two enrolled"])
def test_impostor_is_denied(start_door, roster, enrolled):
    enrol_eyes(roster, **enrolled)
    door = start_door()
    assert format_events(door.present_scene(create_live_eye_scene(9)) + door.run_for(6)) == [
        "denied no_match"
    ]
    assert measure_pulses(door) == DENIAL_PULSES


def test_empty_roster_grants_nobody(start_door):
    door = start_door()
    assert format_events(door.present_scene(create_live_eye_scene(1), 4) + door.run_for(1)) == [
        "retake nobody is enrolled"
    ]
    assert measure_pulses(door) == {"red": [0.15, 0.15]}


def test_person_enrolled_by_the_button_is_granted_immediately(start_door, roster):
    door = start_door()
    door.press_button("button", 2.5)
    assert (
        format_events(door.run_for(1) + door.present_scene(create_live_eye_scene(1), 3))[-1]
        == "enrolled Person 1 by the button"
    )
    door.run_for(1)
    assert roster.get_person("Person 1").administrator
    enrolling, since = measure_pulses(door), door.get_monotonic_time()
    assert enrolling.keys() == {"green", "buzzer", "light"}
    assert enrolling["buzzer"] == [0.06, 0.15, *[0.06] * 5, 0.6]
    door.present_scene(create_live_eye_scene(1, shot=50))
    door.run_for(6)
    assert measure_pulses(door, since) == GRANT_PULSES


def test_rename_and_removal_take_effect_immediately(start_door, roster):
    enrol_eyes(roster, Ada=1, Bo=2)
    door = start_door()
    door.run_for(1)
    change_person(roster, "Ada", name="Adà L")
    assert (
        format_events(door.present_scene(create_live_eye_scene(1)) + door.run_for(6))[0]
        == "granted Adà L iris"
    )
    since = door.get_monotonic_time()
    remove_person(roster, "Adà L")
    assert format_events(door.present_scene(create_live_eye_scene(1)) + door.run_for(6)) == [
        "denied no_match"
    ]
    assert measure_pulses(door, since) == DENIAL_PULSES


def test_photograph_of_an_enrolled_person_fails_pad(start_door, roster):
    enrol_eyes(roster, Ada=1)
    door = start_door(lockout={"failures": 100})
    events = [
        event
        for seed in range(5)
        for event in door.present_scene(create_photograph_scene(render_eye(1, seed), seed))
    ]
    assert "denied Ada pad_no_pupil_response" in format_events(events)
    assert door.get_output_history("relay") == OFF


@pytest.mark.parametrize(
    "create_pupil", [create_swapped_pupil, lambda: create_shrinking_pupil(2)], ids=["swap", "shrinking loop"]
)
def test_replay_of_an_enrolled_person_fails_pad(start_door, roster, create_pupil):
    enrol_eyes(roster, Ada=1)
    scene = create_live_eye_scene(1, pupil=create_pupil())
    assert present_until_decided(start_door(), scene) == "denied Ada pad_no_pupil_response"


def test_still_with_another_live_eye_for_the_light_fails_pad(start_door, roster):
    enrol_eyes(roster, Ada=1)
    scene = create_substitution_scene(
        create_live_eye_scene(1, pupil=get_fixed_size), create_live_eye_scene(9)
    )
    assert present_until_decided(start_door(), scene) == "denied Ada pad_eye_lost"


@pytest.mark.parametrize("frame_rate", [10, 30])
def test_weak_and_late_reflex_is_granted(start_door, roster, frame_rate):
    enrol_eyes(roster, Ada=1)
    door = start_door()
    door.frame_rate = frame_rate
    scene = create_live_eye_scene(1, pupil=LivePupil(latency_seconds=0.4, constriction=0.08))
    assert present_until_decided(door, scene) == "granted Ada iris"


@pytest.mark.parametrize(
    ("create_scene", "expected"),
    [(create_live_ear_scene, "granted Ada ear"), (create_printed_ear_scene, "denied Ada pad_no_relief")],
    ids=["live", "print"],
)
def test_tracked_ear_must_show_relief(start_door, roster, ear_model, create_scene, expected):
    activate_model(roster, TemplateEncoder(ear_model.to_bytes()))
    galleries = GalleryCache(roster)
    preprocess_frame = galleries.get_recogniser(Modality.EAR).preprocessor.preprocess_frame
    # The tiny backbone does not match an ear across illuminations, so there are references under each lamp.
    frames = [render_ear(100, shot, lamp=lamp) for shot in range(2) for lamp in ("front", "left", "right")]
    samples = {Modality.EAR: list(map(preprocess_frame, frames))}
    enrol_samples(galleries, "Ada", samples, EnrolmentOptions(is_operator_labelled=True))
    assert present_until_decided(start_door(recognition={"policy": "ear"}), create_scene(100, 1)) == expected


def test_frames_without_an_eye_enrol_nobody(start_door, roster):
    door, frames = start_door(), map(render_clutter, range(1000))
    door.press_button("button", 2.5)
    events = format_events(door.present_scene(lambda *_: next(frames), 31))
    assert any(line.startswith("enrolment timed out") for line in events)
    assert roster.is_empty()


def test_service_stores_new_templates_after_the_starter_changes(start_door, roster, monkeypatch, tmp_path):
    enrol_eyes(roster, Ada=1)
    original_templates = dict(roster.references.iter_templates("iris"))
    (tmp_path / "starter.model").write_bytes(build_negated_model().to_bytes())
    monkeypatch.setitem(STARTER_PATHS, Modality.IRIS, tmp_path / "starter.model")
    assert format_events(start_door().present_scene(create_live_eye_scene(1)))[0] == "granted Ada iris"
    assert dict(roster.references.iter_templates("iris")) != original_templates
