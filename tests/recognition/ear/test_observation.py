"""Following an ear from one frame into the next."""

import cv2
import numpy as np
import pytest

from device.recognition.sample_verifier import SampleVerifier
from trainer.synthetic.ears import View, render_ear

IDENTITY = 100


def render_frame(x=0.5, y=0.5, *, is_left=False):
    return render_ear(IDENTITY, view=View(0.45, (x, y), is_left=is_left))


def detect_ear(recogniser, frame):
    [observation] = recogniser.preprocessor.detect_observations(frame)
    return observation


def assert_equivalent(recogniser, tracked, detected):
    sample, expected = tracked.extract_sample(), detected.extract_sample()
    assert sample.frame_width == 640
    assert list(sample.outlines["ear"]) == pytest.approx(list(expected.outlines["ear"]), abs=5)
    assert SampleVerifier(recogniser, [expected], threshold=3).verify_sample(sample)


@pytest.mark.parametrize("is_left", [False, True])
@pytest.mark.parametrize(
    ("x", "y"), [(0.6, 0.5), (0.13, 0.24), (0.87, 0.76)], ids=["centre", "top left", "bottom right"]
)
def test_tracked_sample_equals_the_detected_one(recogniser, x, y, is_left):
    frame = render_frame(x, y, is_left=is_left)
    previous = detect_ear(recogniser, render_frame(x + 0.015, y - 0.015, is_left=is_left))
    assert_equivalent(recogniser, previous.follow_into(frame), detect_ear(recogniser, frame))


def test_ear_is_detected_and_followed_in_a_strided_view(recogniser):
    frame = render_frame()
    view = np.rot90(np.rot90(frame, -1).copy())
    view.flags.writeable = False
    tracked = detect_ear(recogniser, view).follow_into(view)
    assert_equivalent(recogniser, tracked, detect_ear(recogniser, frame))


def test_errors_do_not_accumulate_along_a_track(recogniser):
    observation = detect_ear(recogniser, render_frame(0.3))
    for step in range(1, 16):
        observation = observation.follow_into(frame := render_frame(0.3 + 0.02 * step))
    assert_equivalent(recogniser, observation, detect_ear(recogniser, frame))


@pytest.mark.parametrize(
    "create_frame",
    [
        lambda: np.full((480, 640), 128, np.uint8),
        lambda: render_frame(0.15),
        lambda: cv2.GaussianBlur(render_frame(0.75), (0, 0), 14),
        lambda: np.zeros((100, 100), np.uint8),
        lambda: np.zeros((70, 310), np.uint8),
    ],
    ids=["empty", "ear elsewhere", "blurred", "crop outside the frame", "crop at the corner"],
)
def test_ear_is_lost_without_an_exception(recogniser, create_frame):
    assert detect_ear(recogniser, render_frame(0.75)).follow_into(create_frame()) is None
