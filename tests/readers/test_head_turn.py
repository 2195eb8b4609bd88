"""The turn of the head during an ear's enrolment."""

import math
from itertools import pairwise
from unittest.mock import Mock

import pytest

from device.domain.modality import Modality
from device.readers.camera import enrolment
from device.readers.camera.head_turn import TURN_TIMEOUT_SECONDS, has_head_turn, measure_log_width
from device.recognition.ear.preprocessor import EarPreprocessor
from device.recognition.model import ComponentSpec
from tests.door_support import create_timed_scene, format_events, list_activation_times, list_names
from tests.fake_recogniser import create_scene, read_identities
from trainer.synthetic.ears import View, render_ear

PROMPT = "enrolment turn the head slowly, a little to each side"
ENROLLED = "enrolled Person 3 by the button"


@pytest.fixture
def door(start_enrolling_door):
    return start_enrolling_door(recognition={"policy": "ear"})


def create_turning_scene(ear):
    return lambda outputs, time: create_scene(ear=ear, width=0.8 + 0.1 * math.sin(2 * time))(outputs, time)


def count_beeps(door, start_time):
    """Count those from `start_time` to the relief check."""
    end_time = list_activation_times(door, "left_lamp")[0] - 0.2
    return sum(start_time <= time < end_time for time in list_activation_times(door, "buzzer"))


def test_references_span_the_turn_evenly(door, monkeypatch):
    # The roster keeps only one of the fake recogniser's identical templates.
    monkeypatch.setattr(enrolment, "enrol_samples", enrol := Mock(wraps=enrolment.enrol_samples))
    assert format_events(door.present_scene(create_turning_scene(3))) == [PROMPT, ENROLLED]
    samples = enrol.call_args.args[2][Modality.EAR]
    widths = sorted(math.exp(measure_log_width(sample)) for sample in samples)
    assert widths == pytest.approx([0.7, 0.75, 0.8, 0.85, 0.9], abs=0.025)


@pytest.mark.parametrize("delay_seconds", [1, 28])
def test_still_head_is_prompted_twice_and_enrolled_with_a_notice(door, delay_seconds):
    door.run_for(delay_seconds)
    start_time = door.get_monotonic_time()
    events = door.present_scene(create_scene(ear=3))
    prompt, notice, enrolled = format_events(events)
    assert (prompt, enrolled) == (PROMPT, ENROLLED)
    assert notice.startswith("notice the head did not turn")
    assert events[-1].monotonic_time - start_time == pytest.approx(TURN_TIMEOUT_SECONDS, abs=1)
    assert count_beeps(door, start_time) == 6


def test_repeated_prompts_do_not_keep_the_enrolment_open(door, fake_roster):
    events = format_events(door.present_scene(create_scene(ear=3, flat=True), 40))
    assert events[:2] == [PROMPT, "enrolment timed out: the ear looks flat under the two lamps"]
    assert list_names(fake_roster) == ["Ada", "Bo"]


def test_ear_that_is_replaced_during_the_turn_is_not_stored(door, fake_roster):
    scene = create_timed_scene(create_turning_scene(3), door.get_monotonic_time() + 3, create_scene(ear=4))
    door.present_scene(scene, 9)
    assert read_identities(fake_roster, "Person 3", Modality.EAR) == {(4, None)}


@pytest.mark.parametrize("identity", range(500, 504))
def test_width_of_a_generated_ear_shows_a_turn(identity):
    preprocess_frame = EarPreprocessor(ComponentSpec("ear")).preprocess_frame
    turning, still = (
        [
            preprocess_frame(render_ear(identity, shot, view=View(yaw_degrees=yaw)))
            for shot, yaw in enumerate(yaws)
        ]
        for yaws in ([-25, -15, -5, 15], [0] * 4)
    )
    assert all(first < second for first, second in pairwise(map(measure_log_width, turning)))
    assert has_head_turn(turning)
    assert not has_head_turn(still)
