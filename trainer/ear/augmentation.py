"""Data augmentation of ear samples, which adds within-person variation for the subspace fit."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.ear.geometry import SAMPLE_WINDOW, ImagePyramid, make_pose

AUGMENTED_COPY_COUNT = 2


def augment_sample(pixels: GreyImage, rng: np.random.Generator) -> list[GreyImage]:
    """Return `pixels`, then copies with a random pose error, elastic warp, gamma and gain field."""
    coordinates = np.indices(pixels.shape, np.float32)[::-1].transpose(1, 2, 0)
    copies = [pixels]
    for _ in range(AUGMENTED_COPY_COUNT):
        pose = np.linalg.inv(SAMPLE_WINDOW.pixel_to_ear) @ _sample_pose_error(rng)
        misaligned = ImagePyramid(pixels).extract_window(pose, SAMPLE_WINDOW)
        warp = coordinates + _sample_smooth_noise(rng, 2, 1)
        warped = cv2.remap(misaligned, warp, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        gamma = np.exp(rng.normal(0, 0.25))
        gain = np.exp(_sample_smooth_noise(rng, 0.15))
        copies.append(cv2.convertScaleAbs(255 * (warped / 255) ** gamma * gain))
    return copies


def _sample_pose_error(rng: np.random.Generator) -> FloatArray:
    x, y, log_height, degrees, log_width = rng.normal(0, [0.015, 0.015, 0.025, 2, 0.035])
    return make_pose(x, y, np.exp(log_height), degrees, np.exp(log_width))


def _sample_smooth_noise(rng: np.random.Generator, *deviations: float) -> FloatArray:
    """Return sample-sized low-frequency noise, with one channel for each of `deviations`."""
    coarse = rng.normal(0, deviations, (4, 4, len(deviations))).astype(np.float32)
    return cv2.resize(coarse, SAMPLE_WINDOW.size, interpolation=cv2.INTER_CUBIC)
