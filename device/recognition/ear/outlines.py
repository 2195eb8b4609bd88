"""An ear's pose as the outlines of a sample, and the mapping between the sample and the frame."""

import math

import numpy as np

from device.recognition.arrays import FloatArray, GreyImage, PointArray
from device.recognition.ear.geometry import EAR_HALF_HEIGHT, EAR_HALF_WIDTH, SAMPLE_WINDOW
from device.recognition.ear.microtexture import extract_microtexture
from device.recognition.sample import Outline, Sample

# The centre and the semi-axes of each outline, in ear coordinates. The three centres determine the pose.
_ELLIPSES = {
    "ear": (0.0, 0.0, EAR_HALF_WIDTH, EAR_HALF_HEIGHT),
    "tragus": (0.18, 0.06, 0.04, 0.06),
    "lobe": (0.05, 0.38, 0.08, 0.08),
}
_CENTRES = np.array([(x, y, 1) for x, y, _, _ in _ELLIPSES.values()]).T


def compute_outlines(pose: FloatArray) -> dict[str, Outline]:
    x_axis, y_axis, _ = pose[:2].T.tolist()
    degrees = math.degrees(math.atan2(-y_axis[0], y_axis[1]))
    return {
        name: Outline(x, y, half_width * math.hypot(*x_axis), half_height * math.hypot(*y_axis), degrees)
        for (name, (_, _, half_width, half_height)), (x, y) in zip(
            _ELLIPSES.items(), (pose[:2] @ _CENTRES).T.tolist(), strict=True
        )
    }


class EarGeometry:
    """The `FrameGeometry` of an ear sample."""

    # Set on the tuning people under simulated faults. Registration can align what a subtraction leaves.
    subtraction_margin_scale, unlocated_margin_scale = 4.0, 0.3

    def has_position(self, sample: Sample) -> bool:
        return sample.outlines.keys() == _ELLIPSES.keys()

    def filter_bands(self, pixels: GreyImage) -> list[FloatArray]:
        return [extract_microtexture(pixels)]

    def compute_frame_points(self, sample: Sample) -> PointArray:
        x_step, y_step, origin = np.array([1, 1j, 0]) @ _compute_frame_transform(sample)
        row_count, column_count = sample.pixels.shape
        rows = (origin + y_step * np.arange(row_count)[:, None]).astype(np.complex64)
        return np.asarray(rows + (x_step * np.arange(column_count)).astype(np.complex64))

    def find_sample_points(self, sample: Sample, frame_points: PointArray) -> PointArray:
        x_step, y_step, origin = (
            np.array([1, 1j, 0]) @ np.linalg.inv(_compute_frame_transform(sample))
        ).tolist()
        return np.asarray(origin + x_step * frame_points.real + y_step * frame_points.imag)


def _compute_frame_transform(sample: Sample) -> FloatArray:
    outlines = sample.camera_outlines
    centres = np.array([(*outlines[name][:2], 1) for name in _ELLIPSES]).T
    return np.asarray(centres @ np.linalg.solve(_CENTRES, SAMPLE_WINDOW.pixel_to_ear))
