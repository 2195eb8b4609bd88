"""Estimating the camera's pattern from other samples, and subtracting it from a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, PointArray
from device.recognition.components import FrameGeometry
from device.recognition.pattern_guard.overlap import locate_points, measure_displacement
from device.recognition.resampling import resample_image, to_float_log_intensity, to_grey_levels
from device.recognition.sample import Sample

MIN_VIDEO_DISPLACEMENT, MIN_VIDEO_POSITION_COUNT = 0.04, 3  # in iris radii: about the matcher's finest detail

# Windows are (columns, rows).
_BACKGROUND_WINDOW, _FINE_WINDOW, _VARIANCE_WINDOW = (31, 9), (9, 7), (15, 7)
# The map is centred on the probe, and is large enough for most of each reference that overlaps the probe.
_MAP_SIZE, _MAP_PIXELS_PER_RADIUS = 192, 60
_MAP_GRID = (np.arange(_MAP_SIZE) + 1j * np.arange(_MAP_SIZE)[:, None]).astype(np.complex64)


class PatternMap:
    """The mean texture of people's samples at each pixel of the frame, where only the camera's adds up."""

    def __init__(
        self,
        geometry: FrameGeometry,
        probe: Sample,
        samples: Mapping[str, Sequence[Sample]],
        video: Sequence[Sample],
    ) -> None:
        """`video` holds other frames of the probe's eye, which show the pattern if the eye moves."""
        self._geometry = geometry
        outline = max(probe.camera_outlines.values(), key=lambda each: each.half_width)
        self._spacing = outline.half_width / _MAP_PIXELS_PER_RADIUS
        self._corner = complex(outline.x, outline.y) - self._spacing * _MAP_SIZE * (0.5 + 0.5j)
        # For each person, the sums of the weighted textures and of the weights.
        self._sums = {name: np.zeros((2, _MAP_SIZE, _MAP_SIZE), np.float32) for name in samples}
        for name, person_samples in samples.items():
            for sample in person_samples:
                self._add_texture(self._sums[name], sample, _extract_texture(sample))
        self._total = np.sum(list(self._sums.values()), axis=0)
        video = _select_positions(video)
        for sample, texture in zip(video, _remove_moving_texture(video), strict=True):
            self._add_texture(self._total, sample, texture)

    def subtract_from(self, sample: Sample, excluded_name: str) -> Sample:
        """Exclude the person whom `sample` is compared with, or their texture would enter both samples."""
        texture_sum, weight_sum = self._total - self._sums.get(excluded_name, 0)
        pattern = resample_image(
            texture_sum / (weight_sum + 0.5), self._locate_sample(sample), cv2.BORDER_CONSTANT
        )
        return _subtract_pattern(sample, pattern, sample.mask.astype(np.float32))

    def _locate_sample(self, sample: Sample) -> PointArray:
        return np.asarray((self._geometry.compute_frame_points(sample) - self._corner) / self._spacing)

    def _add_texture(self, sums: FloatArray, sample: Sample, texture: FloatArray) -> None:
        covered = self._locate_sample(sample)[sample.mask]
        rows, columns = (
            slice(max(int(axis.min()), 0), max(int(axis.max()), 0)) for axis in (covered.imag, covered.real)
        )
        if (grid := _MAP_GRID[rows, columns]).size:
            points, is_valid = locate_points(self._geometry, sample, self._corner + self._spacing * grid)
            weights = (
                resample_image(_compute_weights(texture, sample.mask.astype(np.float32)), points) * is_valid
            )
            sums[0, rows, columns] += resample_image(texture, points) * weights
            sums[1, rows, columns] += weights


def subtract_overlap(geometry: FrameGeometry, sample: Sample, other: Sample) -> Sample:
    """Return `sample` without what `other` shows at the same pixels of the frame."""
    points, is_valid = locate_points(geometry, other, geometry.compute_frame_points(sample))
    mask = (is_valid & sample.mask).astype(np.float32)
    return _subtract_pattern(sample, resample_image(_extract_texture(other), points), mask)


def _subtract_pattern(sample: Sample, pattern: FloatArray, mask: FloatArray) -> Sample:
    """Subtract the least-squares multiples of `pattern` and of its fine detail, which resampling weakens."""
    pattern = pattern * mask
    terms = np.stack([pattern, _subtract_local_mean(pattern, mask, _FINE_WINDOW)])
    # The fit is on fine detail too, as the matcher whitens the spectrum.
    target, *regressors = (
        _subtract_local_mean(each, mask, _FINE_WINDOW) for each in (_extract_texture(sample) * mask, *terms)
    )
    design = np.reshape(regressors, (len(terms), -1))
    weighted = design * _compute_weights(target, mask).ravel()
    coefficients = np.linalg.solve(weighted @ design.T + 1e-3 * np.eye(len(terms)), weighted @ target.ravel())
    intensity = to_float_log_intensity(sample.pixels) - np.tensordot(coefficients, terms, 1)
    return replace(sample, pixels=to_grey_levels(intensity))


def _select_positions(video: Sequence[Sample]) -> list[Sample]:
    """Return the newest sample at each position, or none if the eye has hardly moved."""
    selected: list[Sample] = []
    for sample in reversed(video):
        if all(measure_displacement(sample, other) > MIN_VIDEO_DISPLACEMENT for other in selected):
            selected.append(sample)
    return selected if len(selected) >= MIN_VIDEO_POSITION_COUNT else []


def _remove_moving_texture(video: Sequence[Sample]) -> list[FloatArray]:
    """Subtract from each sample's texture the mean of the others'. That cancels the iris, which moves."""
    textures = [_extract_texture(sample) for sample in video]
    texture_sum, sample_counts = sum(textures), sum(sample.mask.astype(np.float32) for sample in video)
    return [
        (texture - (texture_sum - texture) / np.maximum(sample_counts - 1, 1))
        * (sample.mask & (sample_counts > 1))
        for sample, texture in zip(video, textures, strict=True)
    ]


def _extract_texture(sample: Sample) -> FloatArray:
    """Return the log intensity without each row's mean and the local mean, and 0 outside the mask."""
    mask = sample.mask.astype(np.float32)
    intensity = to_float_log_intensity(sample.pixels) * mask
    intensity -= mask * (intensity.sum(axis=1) / (mask.sum(axis=1) + np.float32(1e-3)))[:, None]
    return _subtract_local_mean(intensity, mask, _BACKGROUND_WINDOW)


def _subtract_local_mean(values: FloatArray, mask: FloatArray, window: tuple[int, int]) -> FloatArray:
    return np.asarray(
        (values - cv2.blur(values, window) / (cv2.blur(mask, window) + np.float32(1e-3))) * mask
    )


def _compute_weights(texture: FloatArray, mask: FloatArray) -> FloatArray:
    """Return weights of at most 1, which are low at eyelashes and reflections."""
    power = texture * texture
    mean_power = float(power.sum()) / (float(mask.sum()) + 1) + 1e-9
    return np.asarray(0.5 * mean_power / (0.5 * mean_power + cv2.blur(power, _VARIANCE_WINDOW)))
