"""Watching a thumbnail of the frame for a change, which costs far less than a detection."""

import cv2
import numpy as np

from device.hardware.frames import Frame
from device.recognition.arrays import GreyImage

THUMBNAIL_SIZE = (48, 36)  # an iris of the least supported size covers more than one cell
SAMPLES_PER_CELL = 4  # in each direction; their mean suppresses the sensor's noise
MIN_CHANGE = 10  # grey levels
BACKGROUND_SECONDS = 10.0  # without a change
BUSY_SECONDS = 5.0  # of continuous change
MIN_FILLED_FRACTION = 0.6  # of the cells


class SceneMonitor:
    """Sees the frames in which nothing is tracked."""

    def __init__(self) -> None:
        self._thumbnail: GreyImage | None = None  # at the last change, so that slow changes add up
        self._background: GreyImage | None = None
        self._changed_at = self._static_at = 0.0

    @property
    def is_busy(self) -> bool:
        return self._changed_at - self._static_at > BUSY_SECONDS

    @property
    def shows_background(self) -> bool:
        return not _detect_difference(self._thumbnail, self._background)

    @property
    def is_view_filled(self) -> bool:
        """Whether something has replaced most of the background. A mere change of brightness does not."""
        if self._thumbnail is None or self._background is None or self._thumbnail.std() < MIN_CHANGE / 2:
            return False
        gain = (self._thumbnail.mean() + 1) / (self._background.mean() + 1)
        return bool(
            np.mean(abs(self._thumbnail - gain * self._background) >= MIN_CHANGE) >= MIN_FILLED_FRACTION
        )

    def reset_change(self, time: float) -> None:
        """Make the next frame count as a change, after a period of tracking."""
        self._thumbnail, self._changed_at, self._static_at = None, time, time

    def detect_change(self, frame: Frame) -> bool:
        thumbnail = _create_thumbnail(frame.pixels)
        if not _detect_difference(self._thumbnail, thumbnail):
            self._static_at = frame.exposed_at
            if frame.exposed_at - self._changed_at >= BACKGROUND_SECONDS:
                self._background = self._thumbnail
            return False
        if self._thumbnail is None:
            self._static_at = frame.exposed_at
        elif self._background is None:
            self._background = self._thumbnail
        self._thumbnail, self._changed_at = thumbnail, frame.exposed_at
        return True


def _create_thumbnail(frame: GreyImage) -> GreyImage:
    row_step, column_step = (
        max(length // (cell_count * SAMPLES_PER_CELL), 1)
        for length, cell_count in zip(frame.shape, THUMBNAIL_SIZE[::-1], strict=True)
    )
    sampled = np.ascontiguousarray(frame[::row_step, ::column_step])
    return cv2.resize(sampled, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)


def _detect_difference(first: GreyImage | None, second: GreyImage | None) -> bool:
    return first is None or second is None or cv2.norm(first, second, cv2.NORM_INF) >= MIN_CHANGE
