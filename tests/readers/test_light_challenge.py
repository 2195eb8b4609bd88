"""The light challenge through the door, with the fake recogniser."""

import math
from collections import Counter

import pytest

from device.service.simulation import render_empty_scene
from tests.door_support import (
    create_substitution_scene,
    create_timed_scene,
    list_activation_times,
    present_until_decided,
)
from tests.fake_recogniser import BLURRED, create_scene
from trainer.synthetic.pupils import (
    LivePupil,
    create_shrinking_pupil,
    create_swapped_pupil,
    get_fixed_size,
)

pytestmark = pytest.mark.usefixtures("fake_roster")

GRANTED, NO_RESPONSE = "granted Ada iris", "denied Ada pad_no_pupil_response"


def create_live_scene(door, **parameters):
    """Give the pupil the light's exact switching times, which it otherwise estimates from the frames'."""
    pupil, change_count = LivePupil(**parameters), 1

    def get_size(time, is_lit):
        nonlocal change_count
        history = door.get_output_history("light")
        for change_time, is_on in history[change_count:]:
            pupil(change_time, not is_on)
            pupil(change_time, is_on)
        change_count = len(history)
        return pupil(time, is_lit)

    return create_scene(iris=1, pupil=get_size)


def hide_scene(scene, start_time, end_time):
    substitute = create_timed_scene(
        scene, start_time, create_timed_scene(render_empty_scene, end_time, scene)
    )
    return lambda outputs, time: (scene(outputs, time), substitute(outputs, time))[1]


@pytest.mark.parametrize("latency_seconds", [0.2, 0.45])
@pytest.mark.parametrize(
    ("round_count", "frame_rate", "constriction"),
    [
        *[(1, 5, 0.2), (1, 10, 0.08), (1, 10, 0.3), (1, 30, 0.08), (1, 60, 0.08), (1, 60, 0.3)],
        # A further pulse meets a pupil that has only partly recovered, so it needs a larger reflex.
        *[(3, 5, 0.2), (3, 10, 0.12), (3, 10, 0.3), (3, 30, 0.12), (3, 60, 0.12), (3, 60, 0.3)],
    ],
)
def test_live_pupil_is_granted(start_door, round_count, frame_rate, constriction, latency_seconds):
    results = Counter()
    for seed in range(4):
        door = start_door(seed, recognition={"challenge_rounds": round_count})
        door.frame_rate = frame_rate
        scene = create_live_scene(door, latency_seconds=latency_seconds, constriction=constriction)
        results[present_until_decided(door, scene)] += 1
    assert results == {GRANTED: 4}


@pytest.mark.parametrize("frame_rate", [10, 30])
@pytest.mark.parametrize("seed", range(2))
def test_blink_at_any_time_passes(start_door, seed, frame_rate):
    results = {}
    for start_time in (index / 10 + 0.05 for index in range(12)):
        door = start_door(seed)
        door.frame_rate = frame_rate
        scene = hide_scene(create_live_scene(door), start_time, start_time + 0.25)
        results[round(start_time, 2)] = present_until_decided(door, scene)
    assert {time: result for time, result in results.items() if result != GRANTED} == {}


def test_blurred_frames_during_the_light_pass(start_door):
    scene = create_substitution_scene(create_scene(iris=1), create_scene(iris=BLURRED), 0, 0.25)
    assert present_until_decided(start_door(), scene) == GRANTED


@pytest.mark.parametrize("frame_rate", [10, 60])
@pytest.mark.parametrize(
    "create_pupil",
    [
        lambda: get_fixed_size,
        create_swapped_pupil,
        lambda: create_shrinking_pupil(2),
        lambda: LivePupil(latency_seconds=0),
        lambda: LivePupil(latency_seconds=0.8),
        lambda: LivePupil(constriction=-0.2),
        lambda: lambda time, _: 1 if time < 0.05 else 0.85,
    ],
    ids=["still", "swap", "shrinking loop", "early", "late", "dilation", "constricted before the light"],
)
def test_pupil_without_a_reflex_is_denied(start_door, create_pupil, frame_rate):
    for seed in range(3):
        door = start_door(seed)
        door.frame_rate = frame_rate
        assert present_until_decided(door, create_scene(iris=1, pupil=create_pupil())) == NO_RESPONSE


def test_swap_behind_a_blink_is_denied(start_door):
    photographs = create_scene(iris=1, pupil=create_swapped_pupil(0.3))
    scene = create_substitution_scene(photographs, render_empty_scene, 0.2, 0.45)
    assert present_until_decided(start_door(), scene) == NO_RESPONSE


def test_disabled_challenge_grants_a_still_without_the_light(start_door):
    door = start_door(recognition={"light_challenge": False})
    assert present_until_decided(door, create_scene(iris=1, pupil=get_fixed_size)) == GRANTED
    assert list_activation_times(door, "light") == []


def measure_light_delays(door, hidden_seconds):
    """Return the delay of each of 30 pulses, since the eye was last hidden or else first shown."""
    delays = []
    for _ in range(30):
        hidden_at = door.get_monotonic_time() + 0.2
        door.present_scene(hide_scene(create_scene(iris=1), hidden_at, hidden_at + hidden_seconds), 0.3)
        delays.append(list_activation_times(door, "light")[-1] - hidden_at - hidden_seconds)
    return delays


@pytest.mark.parametrize("hidden_seconds", [0, 0.3], ids=["in view", "hidden and shown again"])
def test_light_delay_is_random(start_door, hidden_seconds):
    frame_indices = Counter(
        math.floor(20 * each) for each in measure_light_delays(start_door(), hidden_seconds)
    )
    assert len(frame_indices) >= 10
    assert max(frame_indices.values()) <= 10


def test_interval_between_pulses_is_random(start_door):
    door = start_door(recognition={"challenge_rounds": 2})
    for _ in range(15):
        door.present_scene(create_scene(iris=1), 0.3)
    times = list_activation_times(door, "light")
    assert len({round(second - first, 1) for first, second in zip(times[::2], times[1::2], strict=True)}) >= 6
