"""Following an iris from one frame into the next."""

import cv2
import numpy as np
import pytest

from device.recognition.sample_verifier import SampleVerifier
from tests.support import ADA, IMPOSTOR, get_eye_image, get_iris_samples, get_starter_recogniser

FRAME_SHAPE = (720, 960)


def compose_frame(left, top):
    """Translate an eye in a larger frame. A negative offset moves a part of it out of the frame."""
    matrix = np.array([[1.0, 0, left], [0, 1, top]])
    return cv2.warpAffine(get_eye_image(ADA, 5), matrix, FRAME_SHAPE[::-1], borderValue=180)


def detect_eye(frame):
    [observation] = get_starter_recogniser().preprocessor.detect_observations(frame)
    return observation


def assert_equivalent(tracked, detected):
    sample, expected = tracked.extract_sample(), detected.extract_sample()
    assert sample.frame_width == FRAME_SHAPE[1]
    for name in ("iris", "pupil"):
        assert sample.outlines[name][:4] == pytest.approx(expected.outlines[name][:4], abs=1.5)
    assert tracked.measure_pupil_size() == pytest.approx(detected.measure_pupil_size(), rel=0.01)
    for identity in (ADA, IMPOSTOR):
        verifier = SampleVerifier(get_starter_recogniser(), get_iris_samples(identity), threshold=5)
        assert verifier.verify_sample(sample) == verifier.verify_sample(expected) == (identity == ADA)


@pytest.mark.parametrize(
    ("left", "top"),
    [(400, 300), (-50, -35), (690, 475)],
    ids=["centre", "top left corner", "bottom right corner"],
)
def test_tracked_sample_equals_the_detected_one(left, top):
    frame = compose_frame(left, top)
    assert_equivalent(detect_eye(compose_frame(left + 9, top - 6)).follow_into(frame), detect_eye(frame))


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_eye_is_detected_and_followed_in_a_strided_view(quarter_turns):
    frame = compose_frame(400, 300)
    view = np.rot90(np.rot90(frame, -quarter_turns).copy(), quarter_turns)
    view.flags.writeable = False
    assert_equivalent(detect_eye(view).follow_into(view), detect_eye(frame))


def test_errors_do_not_accumulate_along_a_track():
    observation = detect_eye(compose_frame(100, 100))
    for step in range(1, 21):
        observation = observation.follow_into(frame := compose_frame(100 + 15 * step, 100 + 8 * step))
    assert_equivalent(observation, detect_eye(frame))


@pytest.mark.parametrize(
    "create_frame",
    [
        lambda: np.full(FRAME_SHAPE, 128, np.uint8),
        lambda: compose_frame(0, 0),
        lambda: cv2.GaussianBlur(compose_frame(400, 300), (0, 0), 6),
        lambda: np.zeros((100, 100), np.uint8),
        lambda: np.zeros((260, 380), np.uint8),
    ],
    ids=["empty", "eye elsewhere", "blurred", "crop outside the frame", "crop at the corner"],
)
def test_eye_is_lost_without_an_exception(create_frame):
    assert detect_eye(compose_frame(400, 300)).follow_into(create_frame()) is None


def test_sharper_frame_has_the_higher_quality():
    frame = compose_frame(400, 300)
    observation = detect_eye(frame)
    blurred = observation.follow_into(cv2.GaussianBlur(frame, (0, 0), 1))
    assert blurred.quality < observation.follow_into(frame).quality
