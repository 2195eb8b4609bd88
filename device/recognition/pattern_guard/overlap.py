"""Comparing two samples in the camera's coordinates instead of the person's."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from device.recognition.arrays import BoolArray, PointArray
from device.recognition.components import FrameGeometry
from device.recognition.resampling import resample_image
from device.recognition.sample import Sample

# Few pairs overlap enough to show a pattern, but unrelated samples correlate by less than 0.2.
MIN_PATTERN_CORRELATION, MIN_PATTERN_PAIR_FRACTION = 0.25, 0.05
MIN_DISPLACEMENT = 0.15
MIN_COPY_CORRELATION, MAX_COPY_DISPLACEMENT = 0.97, 0.05

_COPY_SIZE = (32, 8)
_MEASURED_PIXELS = np.s_[1::2, ::2]


def locate_points(
    geometry: FrameGeometry, sample: Sample, frame_points: PointArray
) -> tuple[PointArray, BoolArray]:
    """Return the position in `sample` of each of `frame_points`, and whether its mask includes that."""
    points = geometry.find_sample_points(sample, frame_points)
    return points, resample_image(sample.mask.view(np.uint8), points, cv2.BORDER_CONSTANT).view(bool)


def measure_camera_correlation(geometry: FrameGeometry, first: Sample, second: Sample) -> float:
    """Return the correlation of the textures at the same pixels of the frame, in its highest band.

    It estimates the fraction of the power that is fixed to the camera, and is lowered by a small overlap.
    It is also high if the samples show one person at one position.
    """
    points, is_common = locate_points(
        geometry, first, geometry.compute_frame_points(second)[_MEASURED_PIXELS]
    )
    second_mask = second.mask[_MEASURED_PIXELS]
    is_common &= second_mask
    sign_sum = max(
        float(np.vdot(np.sign(resample_image(first_band, points) * second_band[_MEASURED_PIXELS]), is_common))
        for first_band, second_band in zip(
            geometry.filter_bands(first.pixels), geometry.filter_bands(second.pixels), strict=True
        )
    )
    agreement = sign_sum / math.sqrt(np.count_nonzero(is_common) * np.count_nonzero(second_mask) + 1)
    return math.sin(math.pi / 2 * agreement)  # the correlation of Gaussian values whose signs agree so often


def measure_displacement(first: Sample, second: Sample) -> float:
    """Return the largest distance between the centres of corresponding outlines, in units of their size."""
    first_outlines, second_outlines = first.camera_outlines, second.camera_outlines
    distance = max(
        math.dist(outline[:2], second_outlines[name][:2]) for name, outline in first_outlines.items()
    )
    return distance / max(outline.half_width for outline in first_outlines.values())


def is_displaced(first: Sample, second: Sample) -> bool:
    """Return whether one person's texture is too far apart in the two frames to correlate with itself."""
    return measure_displacement(first, second) > MIN_DISPLACEMENT


def is_copy(first: Sample, second: Sample) -> bool:
    """Return whether two samples are of one image, up to its brightness and compression.

    A strong pattern can dominate the texture of two people, but not also their eyelids and their shading.
    """
    reduced = [cv2.resize(each.pixels, _COPY_SIZE, interpolation=cv2.INTER_AREA) for each in (first, second)]
    correlation = cv2.matchTemplate(reduced[0], reduced[1], cv2.TM_CCOEFF_NORMED).item()
    return (
        correlation >= MIN_COPY_CORRELATION and measure_displacement(first, second) <= MAX_COPY_DISPLACEMENT
    )


def has_shared_pattern(geometry: FrameGeometry, pairs: Iterable[tuple[Sample, Sample]]) -> bool:
    """Return whether the camera adds a pattern. No pair may show one person at one position."""
    correlations = [measure_camera_correlation(geometry, *pair) for pair in pairs]
    pattern_count = sum(correlation > MIN_PATTERN_CORRELATION for correlation in correlations)
    return pattern_count > MIN_PATTERN_PAIR_FRACTION * len(correlations) + 0.5
