"""Viewing a height map obliquely, so that its folds move and hide one another."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from trainer.synthetic.auricle.grid import PIXEL_X, PIXEL_Y, UNIT_PIXELS


def trace_view(heights: FloatArray, yaw_slope: float, pitch_slope: float) -> tuple[FloatArray, FloatArray]:
    """Return the pixel of `heights` that a camera in the direction (yaw_slope, pitch_slope, 1) sees."""
    x = _trace_rows(heights * UNIT_PIXELS, yaw_slope)
    sheared = cv2.remap(heights, x, PIXEL_Y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    y = np.ascontiguousarray(_trace_rows(sheared.T * UNIT_PIXELS, pitch_slope).T)
    return cv2.remap(x, PIXEL_X, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), y


def _trace_rows(heights: FloatArray, slope: float) -> FloatArray:
    row_count, column_count = heights.shape
    if slope > 0:
        return np.asarray(column_count - 1 - _trace_rows(heights[:, ::-1], -slope)[:, ::-1])
    columns = np.arange(column_count, dtype=float)
    projected = np.maximum.accumulate(columns - slope * heights, axis=1)  # a nearer fold hides what follows
    # The rows are laid end to end, so that one interpolation inverts them all.
    offsets = 4.0 * column_count * np.arange(row_count)[:, None]
    targets = columns.clip(projected[:, :1], projected[:, -1:]) + offsets
    sources = np.interp(targets.ravel(), (projected + offsets).ravel(), np.tile(columns, row_count))
    return np.asarray(sources.reshape(heights.shape), np.float32)
