"""Rejecting an iris without texture, such as a drawing or a disc of noise. Those match one another."""

import cv2
import numpy as np

from device.domain.errors import SampleQualityError
from device.recognition.arrays import BoolArray, FloatArray, GreyImage
from device.recognition.iris.geometry import Boundaries
from device.recognition.iris.normalisation import IRIS_RADIUS_PIXELS
from device.recognition.iris.rubber_sheet import compute_polar_points

# Set by hand, between the range of real irises and that of drawings. Levels are in grey levels.
MIN_TEXTURE_LEVEL = 0.4  # quantised shading gives up to 0.33
MIN_ANGULAR_TO_RADIAL_RATIO = 0.6  # circles vary only radially
# Drawings have faint texture, but so do some real cameras' frames, which pass the stricter second limits.
MAX_FAINT_LEVEL = 2.0
MIN_TEXTURE_DENSITY, MIN_FAINT_TEXTURE_DENSITY = 0.55, 0.6  # a drawing is flat between a few edges
MIN_SNR, MIN_FAINT_SNR = 0.6, 0.9  # noise alone gives up to 0.57

_NOISE_PIXELS = np.s_[2:18:5, ::5]  # of the polar image
_HAAR_WEIGHTS = np.array([1, -1, -1, 1], np.float32)
_QUANTISATION_NOISE = 0.2  # grey levels; less noise cannot be measured in 8 bits
_INNER_ROWS, _MIDDLE_ROWS = slice(2, 18), slice(4, -4)  # of the polar image
_TEXTURE_LAG_COLUMNS, _TEXTURE_LAG_ROWS = 6, 3  # about the size of a crypt


def check_texture(frame: GreyImage, boundaries: Boundaries, polar: GreyImage, mask: BoolArray) -> None:
    differences = _compute_second_differences(polar[_INNER_ROWS], mask[_INNER_ROWS], _TEXTURE_LAG_COLUMNS)
    texture_level = _compute_median(differences)
    density = texture_level * len(differences) / (float(differences.sum()) + 1)
    weakest_level, is_faint = texture_level, texture_level < MAX_FAINT_LEVEL
    if is_faint:  # smooth shading is curved along a ring, but not along a radius
        radial_differences = _compute_second_differences(polar.T.copy(), mask.T, _TEXTURE_LAG_ROWS)
        weakest_level = min(texture_level, _compute_median(radial_differences))
    angular, radial = _compute_mean_differences(polar[_MIDDLE_ROWS], mask[_MIDDLE_ROWS])
    for name, value, minimum in [
        ("texture level", weakest_level, MIN_TEXTURE_LEVEL),
        ("texture density", density, MIN_FAINT_TEXTURE_DENSITY if is_faint else MIN_TEXTURE_DENSITY),
        ("angular-to-radial ratio", angular / (radial + 1e-3), MIN_ANGULAR_TO_RADIAL_RATIO),
        (
            "signal-to-noise ratio",
            texture_level / _estimate_noise(frame, boundaries),
            MIN_FAINT_SNR if is_faint else MIN_SNR,
        ),
    ]:
        if not value >= minimum:
            raise SampleQualityError(
                f"the iris shows no texture: {name} {value:.2f}, needs {minimum}; "
                "add near-infrared light, and check the exposure"
            )


def _compute_median(values: FloatArray) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0


def _compute_second_differences(polar: GreyImage, mask: BoolArray, lag: int) -> FloatArray:
    """Return the absolute second differences of valid pixels along the rows, which ignore linear shading."""
    smoothed = cv2.boxFilter(polar, cv2.CV_32F, (3, 3))
    left, centre, right = slice(0, -2 * lag, 2), slice(lag, -lag, 2), slice(2 * lag, None, 2)
    differences = np.abs(2 * smoothed[:, centre] - smoothed[:, left] - smoothed[:, right])
    return np.asarray(differences[mask[:, left] & mask[:, centre] & mask[:, right]])


def _compute_mean_differences(polar: GreyImage, mask: BoolArray) -> list[float]:
    """Return the mean absolute difference between valid pixels 8 columns apart, and 3 rows apart."""
    return [
        float(
            cv2.mean(cv2.absdiff(polar[first], polar[second]), (mask[first] & mask[second]).view(np.uint8))[0]
        )
        for first, second in [(np.s_[:, 8:], np.s_[:, :-8]), (np.s_[3:, :], np.s_[:-3, :])]
    ]


def _estimate_noise(frame: GreyImage, boundaries: Boundaries) -> float:
    """Return the sensor noise in the polar image, from the Haar coefficients of 2x2 blocks of the frame."""
    points, width = compute_polar_points(boundaries)[_NOISE_PIXELS].reshape(-1, 1), frame.shape[1]
    corners = points.imag.astype(int) * width + points.real.astype(int)
    blocks = frame.take(corners + np.array([0, 1, width, width + 1]), mode="clip")
    magnitudes = np.sort(np.abs(blocks @ _HAAR_WEIGHTS))
    # The largest 20% may be eyelashes.
    frame_noise = float(magnitudes[: 4 * len(magnitudes) // 5].mean()) + _QUANTISATION_NOISE
    return frame_noise * IRIS_RADIUS_PIXELS / boundaries.limbus.radius  # a larger iris averages more pixels
