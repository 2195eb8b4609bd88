"""How often the reader detects and compares, and which frames. With the fake recogniser."""

from unittest.mock import patch

import pytest

from device.operations.gallery_cache import GalleryCache
from device.service.simulation import render_empty_scene
from tests.door_support import (
    create_scene_sequence,
    create_timed_scene,
    format_events,
    list_activation_times,
    present_until_decided,
)
from tests.fake_recogniser import BLURRED, FakePreprocessor, create_scene

pytestmark = pytest.mark.usefixtures("fake_roster")


def spy_on_method(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@pytest.fixture
def detection_spy(fake_roster):
    with spy_on_method(FakePreprocessor, "detect_observations") as spy:
        yield spy


@pytest.fixture
def comparison_spy(fake_roster):
    with spy_on_method(GalleryCache, "identify_samples") as spy:
        yield spy


def test_eye_is_detected_once_and_then_followed(start_door, detection_spy):
    door = start_door()
    door.frame_rate, door.scene = 60, create_scene(iris=1)
    assert format_events(door.run_for(0.01))[0] == "granted Ada iris"
    assert 1 <= detection_spy.call_count <= 1 + door.get_monotonic_time()  # once a second for a second eye


def test_static_scene_is_seldom_searched(start_door, detection_spy):
    door = start_door()
    door.run_for(12)  # until the scene has become the background
    detection_spy.reset_mock()
    door.run_for(20)
    assert 4 <= detection_spy.call_count <= 6


def test_change_is_detected_without_waiting_for_the_periodic_search(start_door):
    door = start_door(recognition={"light_challenge": False})
    door.present_scene(create_timed_scene(render_empty_scene, 10.2, create_scene(iris=1)), 11)
    assert list_activation_times(door, "relay") == [pytest.approx(10.3, abs=0.11)]


@pytest.mark.parametrize("frame_count", [1, 3, 20])
def test_impostor_gets_the_configured_comparisons_however_long_they_stay(
    start_door, comparison_spy, frame_count
):
    start_door(recognition={"frames": frame_count}).present_scene(create_scene(iris=9), 30)
    assert min(frame_count, 10) <= comparison_spy.call_count <= frame_count


@pytest.mark.parametrize(("miss_seconds", "kind"), [(0.2, "granted"), (1.2, "granted"), (1.6, "denied")])
def test_match_must_come_within_the_configured_frame_count(start_door, miss_seconds, kind):
    poor, good = create_scene(iris=1, score=2, sharpness=50), create_scene(iris=1)
    assert start_door().present_scene(create_timed_scene(poor, miss_seconds, good), 3)[0].kind == kind


def test_rejected_frames_use_no_comparison(start_door):
    frames = [create_scene(iris=1, score=2), *[create_scene(iris=BLURRED)] * 10]
    door = start_door(recognition={"frames": 2})
    sharper = create_scene(iris=1, sharpness=200)
    assert present_until_decided(door, create_scene_sequence(*frames, sharper)) == "granted Ada iris"


@pytest.mark.parametrize("best_index", [1, 2, 5, 12, 29])
def test_sharpest_frame_of_an_interval_is_compared(start_door, comparison_spy, best_index):
    scenes = [create_scene(iris=9, sharpness=200 if index == best_index else 100) for index in range(40)]
    start_door(recognition={"frames": 2}).present_scene(create_scene_sequence(*scenes))
    compared = [sample for call in comparison_spy.call_args_list for sample in call.args[2]]
    assert [sample.measures["sharpness"] for sample in compared] == [100, 200]


def test_sharper_frames_of_the_previous_person_are_not_compared(start_door):
    scene = create_timed_scene(create_scene(iris=1, sharpness=200), 2, create_scene(iris=9))
    events = start_door(recognition={"light_challenge": False}).present_scene(scene, 4)
    assert format_events(events)[:3] == ["granted Ada iris", "unlocked match", "denied no_match"]
