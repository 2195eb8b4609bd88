"""The features of one iris, in the form that each stage of the comparison needs."""

from functools import cached_property

import cv2
import numpy as np

from device.recognition.arrays import BoolArray, FloatArray
from device.recognition.iris.alignment import SectorAligner
from device.recognition.iris.coarse_code import CoarseCode
from device.recognition.iris.iris_code import COMPONENT_COUNT, RING_ROWS, ROW_STRIDE, pack_words

# The sign of a value near zero flips easily: it is a fragile bit. Both limits were set by hand.
SATURATION_DEVIATIONS = 0.6  # this many standard deviations are scaled to 1, and larger values clipped
FRAGILE_BIT_THRESHOLD = 0.3  # after that scaling; the Hamming distance ignores smaller values


class IrisProbe:
    def __init__(
        self, texture: FloatArray, projection: FloatArray, mask: BoolArray, scale_count: int
    ) -> None:
        """`projection` is (components, rows, columns); `texture` and `mask` have the polar image's shape."""
        self._scale_count = scale_count
        self.coarse_code = CoarseCode(texture, mask)
        self.mask = mask[::ROW_STRIDE]
        values = projection * self.mask.astype(np.float32)
        components = values.reshape(COMPONENT_COUNT, -1)  # a view, so scaling it scales `values`
        variances = np.vecdot(components, components) / (np.count_nonzero(self.mask) + 1.0)
        components *= 1 / (SATURATION_DEVIATIONS * np.sqrt(variances, dtype=np.float32)[:, None] + 1e-6)
        self.values: FloatArray = values.clip(-1, 1, out=values)
        # Every column is kept, although a template stores only one in COLUMN_STRIDE.
        self.ring_values = cv2.transpose(
            self.values[:, RING_ROWS].reshape(-1, values.shape[-1])
        )  # a word in each row
        self.sign_words = pack_words(self.ring_values >= 0)
        self.stable_bit_mask = pack_words(np.abs(self.ring_values) > FRAGILE_BIT_THRESHOLD)

    @cached_property
    def sector_aligner(self) -> SectorAligner:
        return SectorAligner(self.values, self._scale_count)
