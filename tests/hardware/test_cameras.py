"""The keys that apply to every kind of camera."""

import cv2
import numpy as np
import pytest

from device.hardware.cameras import EMPTY_FRAME, open_camera
from device.hardware.config import CameraConfig


@pytest.mark.parametrize(
    ("rotation", "mirror", "expected"),
    [
        (0, False, [[1, 2, 3], [4, 5, 6]]),
        (0, True, [[3, 2, 1], [6, 5, 4]]),
        (90, False, [[4, 1], [5, 2], [6, 3]]),
        (90, True, [[1, 4], [2, 5], [3, 6]]),
        (180, False, [[6, 5, 4], [3, 2, 1]]),
        (270, False, [[3, 6], [2, 5], [1, 4]]),
    ],
)
def test_frame_is_rotated_clockwise_and_then_mirrored(tmp_path, rotation, mirror, expected):
    cv2.imwrite(str(tmp_path / "a.png"), np.array([[1, 2, 3], [4, 5, 6]], np.uint8))
    camera = open_camera(CameraConfig(kind="folder", directory=tmp_path, rotation=rotation, mirror=mirror))
    assert camera.capture_frame().pixels.tolist() == expected
    camera.close()


def test_oriented_frame_is_not_a_copy(tmp_path):
    camera = open_camera(CameraConfig(kind="folder", directory=tmp_path, rotation=90, mirror=True))
    assert np.shares_memory(camera.capture_frame().pixels, EMPTY_FRAME)
