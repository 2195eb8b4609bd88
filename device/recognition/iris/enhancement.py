"""Texture enhancement: every normalised iris gets the same local contrast and spectrum."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from device.recognition.iris.rubber_sheet import COLUMN_COUNT, ROW_COUNT
from device.recognition.resampling import to_log_intensity
from device.recognition.sample import Sample

# Windows are (columns, rows).
_BACKGROUND_WINDOW = (41, 5)
_CONTRAST_WINDOW = (21, 7)
_POWER_SPECTRUM_WINDOW = (17, 5)
_MAX_CONTRAST = 2.5

# A band-pass over the DCT's frequencies, in cycles per pixel. It removes shading and most sensor noise.
_RADIAL_FREQUENCIES = np.arange(ROW_COUNT)[:, None] / (2 * ROW_COUNT)
_ANGULAR_FREQUENCIES = np.arange(COLUMN_COUNT) / (2 * COLUMN_COUNT)
_LOW_PASS = np.exp(-((_RADIAL_FREQUENCIES / 0.28) ** 2) - (_ANGULAR_FREQUENCIES / 0.195) ** 2)
_HIGH_PASS = -np.expm1(-((_ANGULAR_FREQUENCIES / 0.01) ** 2))
_TARGET_SPECTRUM = (_LOW_PASS * _HIGH_PASS).astype(np.float32)


def enhance_texture(sample: Sample) -> FloatArray:
    """Return the texture of `sample`, independent of the camera, the illumination and the focus."""
    mask = sample.mask.astype(np.float32)
    texture = _subtract_background(to_log_intensity(sample.pixels) * mask, mask)
    return _equalise_spectrum(_normalise_contrast(texture, mask))


def wrap_columns(polar: FloatArray, padding: int) -> FloatArray:
    """Return `polar` with `padding` columns of circular padding on each side."""
    return cv2.copyMakeBorder(polar, 0, 0, padding, padding, cv2.BORDER_WRAP)


def _subtract_background(intensity: FloatArray, mask: FloatArray) -> FloatArray:
    """Subtract each row's mean, then the local mean. Occluded pixels stay 0."""
    row_means = intensity.sum(axis=1) / (mask.sum(axis=1) + np.float32(1e-3))
    intensity = intensity - row_means[:, None] * mask
    return np.asarray((intensity - _compute_local_mean(intensity, mask, _BACKGROUND_WINDOW)) * mask)


def _normalise_contrast(texture: FloatArray, mask: FloatArray) -> FloatArray:
    """Divide by the local contrast, so that an undetected eyelash does not outweigh faint texture."""
    magnitude = np.abs(texture)
    contrast_floor = 0.3 * float(magnitude.sum()) / (float(mask.sum()) + 1) + 1e-3
    normalised = texture / (_compute_local_mean(magnitude, mask, _CONTRAST_WINDOW) + contrast_floor)
    return np.asarray(normalised.clip(-_MAX_CONTRAST, _MAX_CONTRAST))


def _equalise_spectrum(texture: FloatArray) -> FloatArray:
    """Whiten, then apply _TARGET_SPECTRUM. Otherwise blurred irises far exceed the calibrated FMR."""
    spectrum = cv2.dct(texture)
    power = cv2.blur(spectrum * spectrum, _POWER_SPECTRUM_WINDOW)
    return np.asarray(cv2.idct(spectrum * _TARGET_SPECTRUM / np.sqrt(power + np.float32(1e-4))))


def _compute_local_mean(values: FloatArray, mask: FloatArray, window: tuple[int, int]) -> FloatArray:
    """Return the mean of the valid pixels in each `window`. `values` must be 0 wherever `mask` is."""
    padding = window[0] // 2
    mean, valid_fraction = (cv2.blur(wrap_columns(image, padding), window) for image in (values, mask))
    return np.asarray((mean / (valid_fraction + np.float32(1e-3)))[:, padding:-padding])
