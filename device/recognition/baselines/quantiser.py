"""Quantising a feature vector, with a step size for each feature."""

from typing import Self

import numpy as np

from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.quantisation import dequantise_levels, pack_levels, quantise_values, unpack_levels

# By bit depth, the uniform step (in standard deviations) with the least squared error for a Gaussian.
GAUSSIAN_STEP_SIZES = {1: 1.596, 2: 0.996, 3: 0.586, 4: 0.335, 5: 0.188, 6: 0.104, 7: 0.057, 8: 0.031}


class Quantiser:
    """Maps zero-mean features to 2**bits uniform levels, scaled by each one's standard deviation."""

    def __init__(self, bits: int, feature_stds: FloatArray) -> None:
        self.bits = bits
        self.feature_stds = feature_stds
        self.template_bytes = (len(feature_stds) * bits + 7) // 8
        self._step_sizes = np.asarray(GAUSSIAN_STEP_SIZES[bits] * feature_stds, np.float32)

    @classmethod
    def from_features(cls, features: FloatArray, bits: int) -> Self:
        """Fit to `features`, of shape (sample_count, feature_count). A constant feature gets a tiny step."""
        stds = features.std(axis=0)
        return cls(bits, np.maximum(stds, 1e-6 * stds.max()))

    def encode_features(self, features: FloatArray) -> bytes:
        return pack_levels(quantise_values(features / self._step_sizes, self.bits), self.bits)

    def decode_templates(self, templates: TemplateArray) -> FloatArray:
        features = dequantise_levels(unpack_levels(templates, self.bits, len(self._step_sizes)), self.bits)
        features *= self._step_sizes
        return features
