"""Detecting irises: a small network gives the approximate centre and radius of each in a reduced frame."""

import math
from collections.abc import Iterator

import cv2

from device.recognition.iris.geometry import Ellipse
from device.recognition.iris.network_layout import (
    DETECTOR_CELL_PIXELS,
    DETECTOR_PATH,
    DETECTOR_UNIT_RADIUS,
)
from device.recognition.iris.sampling import Pyramid
from device.recognition.networks import SIZE_MULTIPLE, run_network

# At 1/8 of the frame's resolution the detector covers irises about 55 to 550 pixels across, and at 1/32 four
# times that. The second level is searched only in a frame that can hold an iris too large for the first.
FINE_LEVEL, COARSE_LEVEL = 3, 5
COARSE_LEVEL_MIN_FRAME_PIXELS = 500
MIN_LOGIT = -1.0
MAX_DETECTION_COUNT = 4


def detect_irises(pyramid: Pyramid) -> list[Ellipse]:
    """Return a circle for each iris, the most probable first."""
    frame_pixels = min(pyramid.frame.shape)
    if frame_pixels < 2**FINE_LEVEL:
        return []
    levels = [FINE_LEVEL, COARSE_LEVEL] if frame_pixels >= COARSE_LEVEL_MIN_FRAME_PIXELS else [FINE_LEVEL]
    detections = [detection for level in levels for detection in _detect_at_level(pyramid, level)]
    irises: list[Ellipse] = []
    for _, iris in sorted(detections, key=lambda detection: -detection[0]):
        if all(abs(iris.centre - other.centre) > iris.radius + other.radius for other in irises):
            irises.append(iris)
    return irises[:MAX_DETECTION_COUNT]


def _detect_at_level(pyramid: Pyramid, level: int) -> Iterator[tuple[float, Ellipse]]:
    """Yield (logit, iris) by non-maximum suppression."""
    image = pyramid.get_level(level)
    row_padding, column_padding = (-size % SIZE_MULTIPLE for size in image.shape)
    top, left = row_padding // 2, column_padding // 2
    image = cv2.copyMakeBorder(
        image, top, row_padding - top, left, column_padding - left, cv2.BORDER_REPLICATE
    )
    outputs = run_network(DETECTOR_PATH, image)
    for _ in range(MAX_DETECTION_COUNT):
        _, logit, _, (column, row) = cv2.minMaxLoc(outputs[0])
        if not logit >= MIN_LOGIT:
            return
        x_offset, y_offset, log_radius = outputs[1:, row, column].tolist()
        centre = DETECTOR_CELL_PIXELS * complex(column + 0.5 + x_offset, row + 0.5 + y_offset)
        radius = DETECTOR_UNIT_RADIUS * math.exp(log_radius)
        yield logit, Ellipse((centre - complex(left, top)) * 2**level - (0.5 + 0.5j), radius * 2**level)
        cv2.circle(outputs[0], (column, row), 1 + round(radius / DETECTOR_CELL_PIXELS), -1e9, cv2.FILLED)
