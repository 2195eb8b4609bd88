"""Photometric normalisation of an ear sample, which gives the backbone's input."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.ear.geometry import SAMPLE_WINDOW

_SOFT_MASK = SAMPLE_WINDOW.create_soft_mask(margin=0.05)


def normalise_illumination(pixels: GreyImage) -> FloatArray:
    """Return the local contrast normalisation of `pixels`, with zero mean and unit variance on the ear.

    The surrounding hair and skin are masked to 0.
    """
    log_image = np.log(cv2.resize(pixels, SAMPLE_WINDOW.size).astype(np.float32) + 4)
    detail = log_image - _apply_triangle_filter(log_image, 29)
    detail /= np.sqrt(np.maximum(_apply_triangle_filter(detail**2, 45), 0)) + 0.05
    detail -= _compute_masked_mean(detail)
    return np.asarray(detail * _SOFT_MASK / np.sqrt(_compute_masked_mean(detail**2) + 1e-6), np.float32)


def _apply_triangle_filter(image: FloatArray, box_size: int) -> FloatArray:
    return cv2.blur(cv2.blur(image, (box_size, box_size)), (box_size, box_size))


def _compute_masked_mean(image: FloatArray) -> np.float32:
    mean: np.float32 = np.vdot(image, _SOFT_MASK) / _SOFT_MASK.sum()
    return mean
