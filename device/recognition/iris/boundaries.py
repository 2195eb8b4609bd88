"""Refining the network's pupil boundary and limbus on the frame's own edges, at full resolution."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage, PointArray
from device.recognition.iris.geometry import Ellipse, create_rays, create_uniform_rays
from device.recognition.iris.sampling import Pyramid
from device.recognition.resampling import LOG_SCALE, to_log_intensity


def _create_kernel(*weights: float) -> FloatArray:
    """Return filter taps, scaled so that the positive ones sum to 1."""
    taps = np.array(weights, np.float32)
    return np.asarray(taps / taps[taps > 0].sum())


class _BoundaryModel:
    """Radial profiles across an estimated boundary, whose radius is the unit of length."""

    def __init__(
        self,
        rays: PointArray,
        step: float,
        step_count: int,
        regularisation: list[float],
        residual_scales: tuple[float, ...],
    ) -> None:
        self.rays, self.step = rays, step
        self.offsets = step * np.arange(-step_count, step_count + 1, dtype=np.float32)
        self._circle_points = rays[:, None] * (1 + self.offsets)
        self._conjugate_rays = rays.conj()[:, None]
        # The derivatives of each ray's offset by the terms of `Ellipse.apply_correction`.
        self._basis = np.column_stack(
            [np.ones(len(rays)), rays.real, rays.imag, (rays**2).real, (rays**2).imag]
        )
        self._regularisation = np.diag(regularisation)
        self._residual_scales = residual_scales
        self._row_starts = np.arange(len(rays)) * len(self.offsets)

    def sample_profiles(self, pyramid: Pyramid, estimate: Ellipse, spacing: float) -> GreyImage:
        origins = estimate.centre + estimate.elongation * self._conjugate_rays
        points = origins + estimate.radius * self._circle_points
        return to_log_intensity(pyramid.sample_points(points, spacing * estimate.radius))

    def find_edges(self, gradients: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the sub-pixel offset of each profile's maximum gradient, and that gradient."""
        columns = gradients[:, 1:-1].argmax(axis=1) + 1
        before, peak, after = gradients.take(self._row_starts + columns + _NEIGHBOURS)
        vertices = (after - before) / np.maximum(4 * peak - 2 * (before + after), 1e-3)  # of a parabola
        return self.offsets[columns] + self.step * vertices.clip(-0.5, 0.5), peak

    def fit_ellipse(self, estimate: Ellipse, offsets: FloatArray, weights: FloatArray) -> Ellipse:
        """Fit by ridge regression, reweighted once per residual scale with the Geman-McClure function."""
        residuals = offsets
        for scale in self._residual_scales:
            weighted_basis = self._basis.T * (weights / (1 + residuals * residuals * scale**-2) ** 2)
            normal_matrix = weighted_basis @ self._basis + self._regularisation
            _, correction = cv2.solve(
                normal_matrix, weighted_basis @ offsets[:, None], flags=cv2.DECOMP_CHOLESKY
            )
            residuals = offsets - self._basis @ correction[:, 0]
        return estimate.apply_correction(correction[:, 0])


_NEIGHBOURS = np.array([[-1], [0], [1]])
_IDENTITY_KERNEL, _SMOOTHING_KERNEL = _create_kernel(1), _create_kernel(1, 2, 1)

_PUPIL = _BoundaryModel(create_uniform_rays(64), 0.025, 11, [0.01, 0.01, 0.01, 1, 1], (0.12, 0.04))
_PUPIL_KERNEL = _create_kernel(-1, -2, 0, 2, 1)

# Only the left and right arcs, because the eyelids occlude the top and the bottom.
_ARC_DEGREES = np.linspace(-50, 80, 32)
_LIMBUS_RAYS = create_rays(np.concatenate([_ARC_DEGREES, 180 - _ARC_DEGREES[::-1]]))
_LIMBUS = _BoundaryModel(_LIMBUS_RAYS, 0.015, 12, [0.1, 0.1, 1, 20, 20], (0.05, 0.03))
_LIMBUS_KERNEL = _create_kernel(-1, -2, -3, -2, 0, 2, 3, 2, 1)
_LIMBUS_PRIOR = np.exp(-((_LIMBUS.offsets / 0.1) ** 2))
_LIMBUS_RAY_WEIGHTS = np.abs(_LIMBUS_RAYS.real)  # horizontal rays are the least often occluded
_LIMBUS_SATURATION = 0.06 * LOG_SCALE  # so that the stronger edges of eyelashes get no more weight


def fit_pupil(pyramid: Pyramid, estimate: Ellipse) -> Ellipse:
    profiles = _PUPIL.sample_profiles(pyramid, estimate, 1.5 * _PUPIL.step)
    # Medians, because a specular reflection or an eyelid may cover some profiles.
    pupil_level, iris_level = np.sort(profiles[:, [2, -3]], axis=0)[len(profiles) // 2].tolist()
    gradients = _filter_profiles(np.minimum(profiles, iris_level), _PUPIL_KERNEL, _IDENTITY_KERNEL)
    offsets, strengths = _PUPIL.find_edges(gradients)
    weights = (strengths * (2.5 / max(iris_level - pupil_level, 1))).clip(0, 1) ** 2
    weights *= profiles.max(axis=1) < iris_level + 0.7 * LOG_SCALE  # a brighter profile crosses a reflection
    return _PUPIL.fit_ellipse(estimate, offsets, weights)


def fit_limbus(pyramid: Pyramid, estimate: Ellipse) -> Ellipse:
    profiles = _LIMBUS.sample_profiles(pyramid, estimate, 1 / 30)
    gradients = _filter_profiles(profiles, _LIMBUS_KERNEL, _SMOOTHING_KERNEL) * _LIMBUS_PRIOR
    offsets, strengths = _LIMBUS.find_edges(gradients)
    weights = (strengths / _LIMBUS_SATURATION).clip(0, 1) * _LIMBUS_RAY_WEIGHTS
    return _LIMBUS.fit_ellipse(estimate, offsets, weights)


def _filter_profiles(
    profiles: GreyImage, radial_kernel: FloatArray, angular_kernel: FloatArray
) -> FloatArray:
    return cv2.sepFilter2D(
        profiles, cv2.CV_32F, radial_kernel, angular_kernel, borderType=cv2.BORDER_REPLICATE
    )
