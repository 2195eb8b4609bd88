"""A camera that shows a scene in real time, and responds to the focus and exposure settings."""

import time
from collections.abc import Callable

import cv2

from device.hardware.config import CameraConfig
from device.hardware.frames import Frame
from device.recognition.arrays import GreyImage

FRAME_SECONDS = 1 / 30
SUBJECT_CM = 20
BLUR_PIXELS_PER_DIOPTRE = 2.5
AUTOMATIC_EXPOSURE_US = 10_000


class SceneCamera:
    def __init__(self, render_frame: Callable[[float], GreyImage], config: CameraConfig) -> None:
        self._render_frame = render_frame
        self._blur_pixels = BLUR_PIXELS_PER_DIOPTRE * abs(100 / config.focus_cm - 100 / SUBJECT_CM)
        self._gain = (config.exposure_us / AUTOMATIC_EXPOSURE_US or 1) * (config.gain or 1)

    def capture_frame(self) -> Frame:
        time.sleep(FRAME_SECONDS - time.monotonic() % FRAME_SECONDS)
        pixels = self._render_frame(exposed_at := time.monotonic())
        if self._blur_pixels:
            pixels = cv2.GaussianBlur(pixels, (0, 0), min(self._blur_pixels, 12))
        return Frame(cv2.convertScaleAbs(pixels, alpha=self._gain), exposed_at)

    def close(self) -> None:
        pass
