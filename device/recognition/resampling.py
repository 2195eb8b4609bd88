"""Interpolating an image at any points, and converting grey levels to log intensity and back."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage, PointArray

# In log intensity an edge's strength is a ratio, which does not depend on the illumination.
LOG_OFFSET = 12  # grey levels; limits the amplification of noise in near-black pixels
LOG_SCALE = 255 / float(np.log1p(255 / LOG_OFFSET))  # output levels for a factor of e in intensity
_FLOAT_LOG_TABLE = (LOG_SCALE * np.log1p(np.arange(256) / LOG_OFFSET)).astype(np.float32)
_LOG_TABLE = _FLOAT_LOG_TABLE.round().astype(np.uint8)


def resample_image(image: GreyImage, points: PointArray, border: int = cv2.BORDER_REPLICATE) -> GreyImage:
    """Return the bilinear interpolation of `image` at a grid of `points`."""
    coordinates = np.ascontiguousarray(points, np.complex64).view(np.float32).reshape(*points.shape, 2)
    return cv2.remap(image, coordinates, None, cv2.INTER_LINEAR, borderMode=border)


def to_log_intensity(image: GreyImage) -> GreyImage:
    return cv2.LUT(image, _LOG_TABLE)


def to_float_log_intensity(image: GreyImage) -> FloatArray:
    return cv2.LUT(image, _FLOAT_LOG_TABLE)


def to_grey_levels(log_intensity: FloatArray) -> GreyImage:
    return np.asarray((LOG_OFFSET * np.expm1(log_intensity / LOG_SCALE) + 0.5).clip(0, 255), np.uint8)


def downsample_image(image: GreyImage) -> GreyImage:
    """Return the mean of each 2x2 block."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
