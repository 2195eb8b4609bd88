"""Feedback for someone whose frames are unusable, with generated irises."""

import cv2
import numpy as np
import pytest

from tests.door_support import format_events, list_activation_times
from tests.support import ADA, get_eye_image

pytestmark = pytest.mark.usefixtures("enrolled_roster")


def zoom_image(image, factor):
    height, width = image.shape
    smoothed = cv2.GaussianBlur(image, (0, 0), 0.4 / factor)
    transform = cv2.getRotationMatrix2D((width / 2, height / 2), 0, factor)
    return cv2.warpAffine(smoothed, transform, (width, height), borderMode=cv2.BORDER_REPLICATE)


def render_wall(gain=1.0):
    """Return a background with structure, but no eye."""
    return np.tile(gain * np.linspace(40, 140, 320), (280, 1)).astype(np.uint8)


@pytest.mark.parametrize(
    ("degrade_image", "advice"),
    [
        (lambda image: cv2.GaussianBlur(image, (0, 0), 7), "out of focus"),
        (lambda image: cv2.convertScaleAbs(image, alpha=4), "overexposed"),
        (lambda image: cv2.convertScaleAbs(image, alpha=20), "overexposed"),
        (lambda image: zoom_image(image, 0.3), "come closer"),
        (lambda image: zoom_image(image, 0.1), "come closer"),
        (lambda image: zoom_image(image, 4.5), "hold still at the marked distance"),
    ],
    ids=["out of focus", "overexposed", "white", "far", "beyond the detector's range", "near"],
)
def test_unusable_frames_give_one_signal_and_one_log_entry(start_door, degrade_image, advice):
    door, frame = start_door(), degrade_image(get_eye_image(ADA, 50))
    door.run_for(1)
    [event] = door.present_scene(lambda *_: frame, 15)
    assert (event.kind, advice in event.reason) == ("retake", True), event.reason
    assert len(list_activation_times(door, "red")) == 2  # one signal has two flashes
    assert door.control_loop.get_state().failure_count == 0


def test_change_of_brightness_gives_no_feedback(start_door):
    door = start_door()
    door.scene = lambda _, time: render_wall(1.6 if 3 < time < 9 else 1)
    assert format_events(door.run_for(15)) == []
