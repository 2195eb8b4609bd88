"""A 512-bit code of the iris's low frequencies, for preselection and for estimating large rotations."""

import cv2
import numpy as np
from numpy.typing import NDArray

from device.recognition.arrays import BoolArray, FloatArray, IndexArray
from device.recognition.iris.enhancement import wrap_columns
from device.recognition.iris.iris_code import COARSE_CODE_BYTES, COLUMN_STRIDE, WordArray, pack_words
from device.recognition.iris.rubber_sheet import COLUMN_COUNT, ROW_COUNT

COARSE_CODE_WORD_COUNT = COARSE_CODE_BYTES // 8
# In columns of the polar image, up to 56 degrees. The first SMALL_SHIFT_COUNT cover an upright head.
SHIFTS = np.array(sorted(range(-40, 41, 5), key=abs))
SMALL_SHIFT_COUNT = 5

_IS_LARGE_SHIFT = np.arange(len(SHIFTS)) >= SMALL_SHIFT_COUNT
_SHIFT_PENALTY_BITS = np.int16(18) * _IS_LARGE_SHIFT[:, None]  # a prior: most heads are upright
_SAMPLED_ROWS = np.array([1, 4, 7, 10, 13, 16, 20, 24])
# For each shift, 270 degrees that omit the upper eyelid.
_SAMPLED_COLUMNS = (3 * np.arange(COARSE_CODE_BYTES) - 32 + SHIFTS[:, None]) % COLUMN_COUNT


def _create_gaussians(offsets: FloatArray, sigma: float) -> FloatArray:
    """Return a kernel that sums to 1 for each row of `offsets`."""
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    return np.asarray((weights / weights.sum(axis=1, keepdims=True)).round(6), np.float32)


_KERNEL_RADIUS = 24
_KERNEL_OFFSETS = np.arange(-_KERNEL_RADIUS, _KERNEL_RADIUS + 1)[None]
_ANGULAR_BAND_PASS = _create_gaussians(_KERNEL_OFFSETS, 1.8) - _create_gaussians(_KERNEL_OFFSETS, 8)
_RADIAL_LOW_PASS = _create_gaussians(_SAMPLED_ROWS[:, None] - np.arange(ROW_COUNT), 1.0)


class CoarseCode:
    """A probe's coarse code at each of SHIFTS."""

    def __init__(self, texture: FloatArray, mask: BoolArray) -> None:
        rings = wrap_columns(_RADIAL_LOW_PASS @ texture, _KERNEL_RADIUS)
        filtered = cv2.filter2D(rings, -1, _ANGULAR_BAND_PASS)[:, _KERNEL_RADIUS:-_KERNEL_RADIUS].T
        shape = (len(SHIFTS), COARSE_CODE_WORD_COUNT, 1)
        # Packing the rings of each column into a byte first makes the shifts cheap.
        self._signs, self._mask = (
            pack_words(flags).view(np.uint8).take(_SAMPLED_COLUMNS).view(np.uint64).reshape(shape)
            for flags in (filtered >= 0, mask[_SAMPLED_ROWS].T)
        )
        self._occluded_counts = np.bitwise_count(~self._mask).astype(np.int16)

    def to_bytes(self) -> bytes:
        """Return the unshifted code."""
        return self._signs[:1].tobytes()

    def compute_distances(self, references: WordArray, *, is_partial_scan: bool = False) -> NDArray[np.int16]:
        """Return the Hamming distances to (words, templates) `references`, as (shifts, templates).

        An occluded bit counts as half. A partial scan covers only the small shifts and the lower iris.
        """
        shifts = slice(SMALL_SHIFT_COUNT) if is_partial_scan else slice(None)
        words = slice(1, -1) if is_partial_scan else slice(None)
        differing = references[words] ^ self._signs[shifts, words]
        differing &= self._mask[shifts, words]
        occluded_counts = self._occluded_counts[shifts, words].sum(axis=1, dtype=np.int16)
        penalties = occluded_counts // 2 + _SHIFT_PENALTY_BITS[shifts]
        return np.asarray(np.bitwise_count(differing).sum(axis=1, dtype=np.int16) + penalties)

    def estimate_large_shifts(self, references: WordArray) -> IndexArray:
        """Return the shift in words that aligns each reference's template, or 0 if it is a small shift."""
        shift_indices = self.compute_distances(references).argmin(axis=0)
        return np.asarray(SHIFTS[shift_indices] // COLUMN_STRIDE * _IS_LARGE_SHIFT[shift_indices])
