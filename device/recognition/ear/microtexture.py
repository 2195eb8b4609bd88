"""The microtexture of an ear's skin: its fine detail, without the edges of the folds that all ears share."""

import cv2
import numpy as np

from device.recognition.arrays import BoolArray, FloatArray, GreyImage
from device.recognition.ear.geometry import SAMPLE_WINDOW
from device.recognition.resampling import to_float_log_intensity, to_grey_levels

# Gaussian sigmas and distances, in sample pixels. They were set on the tuning people.
BAND_SIGMAS = (0.75, 1.1)
CONTRAST_SIGMAS = (1.6, 1.2)  # before and after the edges are subtracted
ORIENTATION_SIGMA = 2.4
EDGE_OFFSETS = (-3.0, -1.5, 1.5, 3.0)
FOLD_SIGMAS, FOLD_ENERGY_SIGMA, FOLD_FRACTION = (1.0, 2.0), 1.2, 0.1
DETAIL_SIGMA, NOTCH_COUNT = 4.0, 3  # each notch exposes a peak's next side lobes
MAX_PEAK_RATIO = 3.0  # of a frequency's amplitude to its neighbours'; noise exceeds it in 1 of 1,000

PIXEL_GRID = np.dstack([*np.indices(SAMPLE_WINDOW[:2], np.float32)[::-1]])


def extract_microtexture(pixels: GreyImage) -> FloatArray:
    """Return a map whose local RMS is 1, or 0 where `pixels` are flat."""
    intensity = to_float_log_intensity(pixels)
    narrow, wide = (_blur_image(intensity, sigma) for sigma in BAND_SIGMAS)
    band = _normalise_contrast(narrow - wide, CONTRAST_SIGMAS[0])
    # An edge is constant along its direction, whereas a pore is not.
    direction = _compute_edge_direction(narrow)
    edges = sum(
        cv2.remap(
            band, PIXEL_GRID + offset * direction, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        for offset in EDGE_OFFSETS
    )
    return _normalise_contrast(band - edges / len(EDGE_OFFSETS), CONTRAST_SIGMAS[1])


def exclude_folds(pixels: GreyImage, mask: BoolArray) -> BoolArray:
    """Return `mask` without its strongest edges, whose corners and ends are alike in different ears."""
    intensity = to_float_log_intensity(pixels)
    narrow, wide = (_blur_image(intensity, sigma) for sigma in FOLD_SIGMAS)
    energy = _blur_image(np.square(narrow - wide), FOLD_ENERGY_SIGMA)
    return mask & (energy <= np.quantile(energy[mask][::4], 1 - FOLD_FRACTION)) if mask.any() else mask


def remove_bands(pixels: GreyImage) -> GreyImage:
    """Remove flicker's bands, which the normalisation of the contrast would spread over many frequencies."""
    intensity = to_float_log_intensity(pixels)
    cleaned = detail = intensity - _blur_image(intensity, DETAIL_SIGMA)
    for _ in range(NOTCH_COUNT):
        cleaned = remove_spectral_peaks(cleaned)
    return to_grey_levels(intensity - detail + cleaned)


def remove_spectral_peaks(texture: FloatArray) -> FloatArray:
    """Remove a periodic pattern, such as a grille's, which would match itself at many shifts."""
    spectrum: FloatArray = cv2.dft(texture, flags=cv2.DFT_COMPLEX_OUTPUT)
    amplitudes = cv2.magnitude(*cv2.split(spectrum))
    local_means = cv2.blur(amplitudes, (11, 11))
    is_peak = amplitudes > MAX_PEAK_RATIO * local_means
    spectrum[is_peak] *= (local_means[is_peak] / amplitudes[is_peak])[:, None]
    return cv2.idft(spectrum, flags=cv2.DFT_SCALE)[..., 0]


def _compute_edge_direction(intensity: FloatArray) -> FloatArray:
    """Return the unit vector (x, y) along the minor axis of each pixel's structure tensor."""
    x, y = cv2.Sobel(intensity, -1, 1, 0), cv2.Sobel(intensity, -1, 0, 1)
    cosines, sines = (_blur_image(each, ORIENTATION_SIGMA) for each in (y * y - x * x, -2 * x * y))
    angles = cv2.phase(cosines, sines) / 2
    return np.asarray(cv2.merge([np.cos(angles), np.sin(angles)]))


def _normalise_contrast(values: FloatArray, sigma: float) -> FloatArray:
    return np.asarray(values / np.sqrt(_blur_image(values * values, sigma) + np.float32(1e-4)))


def _blur_image(image: FloatArray, sigma: float) -> FloatArray:
    size = 2 * round(3 * sigma) + 1
    return cv2.GaussianBlur(image, (size, size), sigma)
