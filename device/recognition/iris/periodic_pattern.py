"""Removing flicker, grilles and reflected blinds from an iris, as two frames would match on them.

An iris has about the same power at every orientation. A pattern of bands concentrates its power in a few
frequencies or orientations, so whatever far exceeds the median over all orientations is subtracted.
"""

import cv2
import numpy as np

from device.recognition.arrays import BoolArray, FloatArray, GreyImage, PointArray
from device.recognition.resampling import to_float_log_intensity, to_grey_levels

SIZE = 128  # of the square image, in pixels

# Set on the tuning people under simulated faults. The first two limit the power over that median: in one
# frequency bin, and averaged over _SMOOTHING_WINDOW.
MAX_PEAK_RATIO, MAX_SMOOTHED_RATIO = 11.0, 3.5
MAX_IGNORED_FRACTION = 0.04  # of the whitened power; a smaller excess is left in place
STEP_COUNT = 8

_LOCAL_PIXELS = 9
_LOCAL_WINDOW, _SMOOTHING_WINDOW = (_LOCAL_PIXELS, _LOCAL_PIXELS), (5, 5)

# Half of the spectrum, in cycles per image as x + iy, with the rows shifted to put 0 in the middle.
_HALF = SIZE // 2
_FREQUENCIES = np.arange(_HALF + 1) + 1j * np.arange(-_HALF, _HALF)[:, None]
_ROW_SIGNS = np.resize(np.array([1, -1], np.float32), (SIZE, 1))  # the modulation that makes that shift
_RING_INDICES = np.minimum(np.abs(_FREQUENCIES).round(), _HALF - 1).astype(np.intp)
_RING_POINTS = (np.arange(_HALF)[:, None] * np.exp(1j * np.radians(np.arange(-86, 90, 7.5)))).round()
_RING_BINS = ((_RING_POINTS.imag + _HALF) * (_HALF + 1) + _RING_POINTS.real).astype(np.intp)
_IS_TEXTURE = _RING_INDICES > 2  # lower frequencies are shading
# Approximately the frequencies that the matcher uses.
_BAND_WEIGHTS = (np.exp(-((np.abs(_FREQUENCIES) / 24) ** 2)) * _IS_TEXTURE).astype(np.float32)
# Undoes the attenuation of low frequencies by the subtraction of the local mean.
_MEAN_RESPONSE = np.sinc(_FREQUENCIES.real * _LOCAL_PIXELS / SIZE) * np.sinc(
    _FREQUENCIES.imag * _LOCAL_PIXELS / SIZE
)
_DETAIL_INVERSE = (_IS_TEXTURE / np.maximum(1 - _MEAN_RESPONSE, 0.15)).astype(np.float32)


class _MaskedFilters:
    def __init__(self, mask: GreyImage) -> None:
        self._mask, self._pixel_count = mask.astype(np.float32), cv2.countNonZero(mask) + 1
        self._normaliser = self._mask / (cv2.boxFilter(mask, cv2.CV_32F, _LOCAL_WINDOW) + np.float32(1e-6))

    def extract_detail(self, values: FloatArray) -> FloatArray:
        masked = values * self._mask
        return np.asarray(masked - cv2.blur(masked, _LOCAL_WINDOW) * self._normaliser)

    def compute_weights(self, detail: FloatArray) -> FloatArray:
        """Favour smooth areas, where a pattern is the most harmful, over eyelashes and reflections."""
        magnitude = np.abs(detail)
        magnitude *= self._pixel_count / (cv2.norm(magnitude, cv2.NORM_L1) + 1e-6)
        local = np.maximum(cv2.blur(magnitude, _LOCAL_WINDOW) * self._normaliser, 0.4 * magnitude)
        return np.asarray(1 / (0.3 + local * local))


def remove_periodic_pattern(image: GreyImage, mask: GreyImage) -> tuple[GreyImage, float]:
    """Return the clean image, and the fraction of the power that was pattern. `mask` is 1 on the iris."""
    filters, intensity = _MaskedFilters(mask), to_float_log_intensity(image)
    detail = filters.extract_detail(intensity)
    weights = filters.compute_weights(detail)
    spectrum = _compute_spectrum(detail * weights)
    is_pattern, fraction = _find_excess(spectrum)
    if not fraction > MAX_IGNORED_FRACTION:
        return image, fraction
    # Weighted least squares by steepest descent. The mask spreads each peak, so one step is not enough.
    for _ in range(STEP_COUNT):
        pattern = _ROW_SIGNS * np.fft.irfft2(spectrum * (is_pattern * _DETAIL_INVERSE))
        pattern_detail = filters.extract_detail(pattern)
        weighted = pattern_detail * weights
        step = float(np.vdot(weighted, detail) / (np.vdot(weighted, pattern_detail) + 1e-12))
        intensity -= step * pattern
        detail -= step * pattern_detail
        weights = filters.compute_weights(detail)
        spectrum = _compute_spectrum(detail * weights)
        is_pattern |= _find_excess(spectrum)[0]
    return to_grey_levels(intensity), fraction


def _compute_spectrum(values: FloatArray) -> PointArray:
    """OpenCV's transform is three times as fast as NumPy's."""
    spectrum = cv2.dft(values * _ROW_SIGNS, flags=cv2.DFT_COMPLEX_OUTPUT)
    return np.asarray(spectrum.view(np.complex64)[:, : _HALF + 1, 0])


def _find_excess(spectrum: PointArray) -> tuple[BoolArray, float]:
    """Return the bins with too much power, and their fraction of the whitened power."""
    power = np.abs(spectrum) ** 2
    smoothed = cv2.blur(power, _SMOOTHING_WINDOW)
    medians = np.sort(smoothed.take(_RING_BINS), axis=1)[:, _RING_BINS.shape[1] // 2]
    whitening = (1 / (medians + np.float32(1e-9))).take(_RING_INDICES)
    ratios = power * whitening
    is_excess = (ratios > MAX_PEAK_RATIO) | (smoothed * whitening > MAX_SMOOTHED_RATIO)
    ratios *= _BAND_WEIGHTS
    return is_excess, float(ratios[is_excess].sum() / (ratios.sum() + 1e-9))
