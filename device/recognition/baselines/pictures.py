"""Converting a sample to a picture: the fixed-size float array that a baseline's subspace projects."""

from typing import Annotated, Literal

import cv2
import numpy as np
from msgspec import Meta, Struct

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.sample import Sample

type SidePixels = Annotated[int, Meta(ge=4, le=512)]

WIENER_WINDOW_SIZE = (3, 3)
HU_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4])  # of each invariant, as a polynomial in the moments


class Picture(Struct, frozen=True, forbid_unknown_fields=True):
    """An equalised ear, its seven Hu moments, or an iris strip, after resizing to `rows` x `columns`."""

    kind: Literal["ear", "moments", "strip"]
    rows: SidePixels
    columns: SidePixels

    def convert_sample(self, sample: Sample) -> FloatArray:
        """Convert `sample` to a float32 array of this kind and size."""
        size = self.columns, self.rows
        if self.kind == "strip":
            return _normalise_strip(sample, size)
        equalised = cv2.equalizeHist(apply_wiener_filter(sample.pixels))
        ear = cv2.resize(equalised, size, interpolation=cv2.INTER_CUBIC) / np.float32(255)
        return compute_hu_moments(ear) if self.kind == "moments" else ear


def apply_wiener_filter(pixels: GreyImage) -> GreyImage:
    """Apply the adaptive Wiener filter, with the mean local variance as the noise estimate."""
    values = pixels.astype(np.float32)
    local_mean = cv2.blur(values, WIENER_WINDOW_SIZE)
    local_variance = cv2.blur(values * values, WIENER_WINDOW_SIZE) - local_mean * local_mean
    noise_variance = max(float(local_variance.mean()), 1e-6)
    noise = (values - local_mean) * noise_variance / np.maximum(local_variance, noise_variance)
    return np.asarray(cv2.convertScaleAbs(values - noise))


def compute_hu_moments(image: FloatArray) -> FloatArray:
    """Return Hu's seven moments, brought to one scale by signed roots.

    The usual signed logarithm is discontinuous where a moment changes sign.
    """
    moments = cv2.HuMoments(cv2.moments(image)).ravel()
    return np.asarray(np.sign(moments) * np.abs(moments) ** (1 / HU_DEGREES), np.float32)


def _normalise_strip(sample: Sample, size: tuple[int, int]) -> FloatArray:
    """Return the strip minus its illumination, at `size` and unit L2 norm. Masked pixels count as 0."""
    mask = sample.mask.astype(np.float32)
    values = sample.pixels * mask
    # The window is one row high, which also removes the radial brightness profile that all irises share.
    window_size = mask.shape[1] // 8 | 1, 1
    illumination = cv2.blur(values, window_size) / np.maximum(cv2.blur(mask, window_size), 1e-6)
    texture = values - illumination * mask
    # Without clipping, unmasked eyelashes and specular reflections raise non-mated scores.
    clip_limit = np.abs(texture).sum() / max(mask.sum(), 1)
    resized = cv2.resize(texture.clip(-clip_limit, clip_limit), size, interpolation=cv2.INTER_AREA)
    return np.asarray(resized / max(float(np.linalg.norm(resized)), 1e-6), np.float32)
