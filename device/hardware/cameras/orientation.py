"""The `rotation` and `mirror` keys, for every kind of camera."""

import numpy as np

from device.hardware.cameras.protocol import Camera
from device.hardware.frames import Frame


class OrientedCamera:
    """Rotates each frame clockwise, then mirrors it left to right. The result is a view, not a copy."""

    def __init__(self, camera: Camera, rotation_degrees: int, is_mirrored: bool) -> None:
        self._camera = camera
        self._quarter_turn_count = rotation_degrees // 90
        self._is_mirrored = is_mirrored

    def capture_frame(self) -> Frame:
        frame = self._camera.capture_frame()
        pixels = np.rot90(frame.pixels, -self._quarter_turn_count)  # rot90 turns anticlockwise
        return Frame(np.fliplr(pixels) if self._is_mirrored else pixels, frame.exposed_at)

    def close(self) -> None:
        self._camera.close()
