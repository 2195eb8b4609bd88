"""An ear on its head, lit and projected into a frame."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from trainer.synthetic.auricle.anatomy import Ear
from trainer.synthetic.auricle.grid import EAR_MAP, UNIT_PIXELS
from trainer.synthetic.auricle.head import HEAD_MAP
from trainer.synthetic.auricle.lighting import Light, Skin, compute_radiance
from trainer.synthetic.auricle.parallax import trace_view
from trainer.synthetic.painting import blur_image

_MEAN_HEIGHT = 0.08  # of an ear above the head; the head moves instead, so that the ear stays at its pose


class Conditions(NamedTuple):
    lights: Sequence[Light]
    ambient: float
    # The direction to the camera is (yaw_slope, pitch_slope, 1) in ear coordinates.
    yaw_slope: float = 0.0
    pitch_slope: float = 0.0
    skin: Skin = Skin()


class Projection(NamedTuple):
    radiance: FloatArray
    opacity: FloatArray  # of the ear
    landmarks: FloatArray  # see `Ear`


def project_ear(
    ear: Ear, head: FloatArray, conditions: Conditions, pose: FloatArray, shape: tuple[int, int]
) -> Projection:
    """`pose` maps ear coordinates, after the parallax, to the pixels of a frame of `shape`."""
    lights, ambient, yaw_slope, pitch_slope, skin = conditions
    radiance, shade = compute_radiance(ear, lights, ambient, skin, yaw_slope)
    x, y = trace_view(ear.heights - _MEAN_HEIGHT, yaw_slope, pitch_slope)
    layers = cv2.merge([radiance * ear.opacity, ear.opacity, ear.landmarks])
    layers = cv2.remap(layers, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if (reduction := UNIT_PIXELS / float(np.hypot(*pose[:2, 1]))) > 1.3:
        layers = blur_image(layers, 0.4 * reduction)

    def warp_to_frame(image: FloatArray, to_frame: FloatArray) -> FloatArray:
        return cv2.warpAffine(image, to_frame[:2], shape[::-1], borderMode=cv2.BORDER_REPLICATE)

    head_pose = pose @ [[1, 0, _MEAN_HEIGHT * yaw_slope], [0, 1, _MEAN_HEIGHT * pitch_slope], [0, 0, 1]]
    frame = warp_to_frame(head, head_pose @ HEAD_MAP.pixel_to_ear)
    frame *= warp_to_frame(shade, head_pose @ EAR_MAP.pixel_to_ear)
    layers[[0, -1], :, :2] = layers[:, [0, -1], :2] = 0  # the border is replicated
    ear_radiance, opacity, *landmarks = cv2.split(warp_to_frame(layers, pose @ EAR_MAP.pixel_to_ear))
    return Projection(frame * (1 - opacity) + ear_radiance, opacity, cv2.merge(landmarks))
