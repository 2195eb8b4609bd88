"""The distance metrics of the nearest-neighbour classifier."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from device.recognition.arrays import FloatArray, IndexArray


@dataclass(frozen=True)
class Distance:
    """The Minkowski distance of `order`. `scaling` divides each feature by that standard deviation."""

    order: float = 2.0
    scaling: Literal["total", "within_class"] | None = None

    def fit_scales(self, features: FloatArray, labels: IndexArray) -> FloatArray:
        """Return the divisor of each feature. With one sample per class, "within_class" acts as "total"."""
        total_stds = features.std(axis=0)
        if self.scaling is None:
            # A common scale keeps a high order from overflowing.
            return np.full(len(total_stds), total_stds.max())
        within_stds = _compute_within_class_stds(features, labels)
        scales = within_stds if self.scaling == "within_class" and within_stds.any() else total_stds
        return np.asarray(np.maximum(scales, 1e-6 * scales.max()))


def _compute_within_class_stds(features: FloatArray, labels: IndexArray) -> FloatArray:
    """Pool over all classes: each has few samples, and a person enrolled after training has none."""
    class_sums = np.zeros((labels.max() + 1, features.shape[1]))
    np.add.at(class_sums, labels, features)
    class_means = class_sums[labels] / np.bincount(labels)[labels, None]
    return np.asarray((features - class_means).std(axis=0))
