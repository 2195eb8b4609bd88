"""Preselection: choosing by coarse code which templates of a large gallery are compared in full."""

import math
from functools import partial

import numpy as np

from device.recognition.arrays import BoolArray, IndexArray
from device.recognition.components import stack_templates
from device.recognition.iris.coarse_code import COARSE_CODE_WORD_COUNT
from device.recognition.iris.iris_code import get_coarse_codes
from device.recognition.iris.probe import IrisProbe

MIN_CANDIDATE_COUNT, MAX_CANDIDATE_COUNT = 24, 200
FULL_SCAN_TEMPLATE_LIMIT = 10_000  # a larger gallery gets a partial scan, which allows less rotation
# A code this much nearer than the last candidate's is a member's, and the far candidates are dropped.
# Among the tuning people, no impostor's nearest code led by over 37 bits.
OUTSTANDING_BITS = 70
_BLOCK_TEMPLATE_COUNT = 16_384


class CoarseCodePreselector:
    """Stores coarse codes as (words, rows), so that each NumPy loop runs over many templates."""

    def __init__(self) -> None:
        self._codes = np.zeros((COARSE_CODE_WORD_COUNT, 0), np.uint64)

    def set_template(self, row: int, template: bytes) -> None:
        if row >= self._codes.shape[1]:
            self._codes = np.pad(self._codes, ((0, 0), (0, row + MIN_CANDIDATE_COUNT)))
        self._codes[:, row : row + 1] = get_coarse_codes(stack_templates([template]))

    def select_rows(self, probe: IrisProbe, is_occupied: BoolArray) -> IndexArray:
        """Return the nearest occupied rows in ascending order: at most the square root of their number."""
        template_count = int(np.count_nonzero(is_occupied))
        candidate_count = min(max(MIN_CANDIDATE_COUNT, math.isqrt(template_count)), MAX_CANDIDATE_COUNT)
        if template_count <= candidate_count:
            return np.flatnonzero(is_occupied)
        compute_distances = partial(
            probe.coarse_code.compute_distances, is_partial_scan=template_count > FULL_SCAN_TEMPLATE_LIMIT
        )
        row_count = len(is_occupied) - int(is_occupied[::-1].argmax())  # up to the last occupied row
        blocks = [
            self._codes[:, start : min(start + _BLOCK_TEMPLATE_COUNT, row_count)]
            for start in range(0, row_count, _BLOCK_TEMPLATE_COUNT)
        ]
        distances = np.concatenate([compute_distances(block).min(axis=0) for block in blocks])
        distances[~is_occupied[:row_count]] = np.iinfo(distances.dtype).max
        # The low 32 bits of a key hold its row, because partition is several times faster than argpartition.
        keys = np.partition(distances.astype(np.int64) << 32 | np.arange(row_count), candidate_count - 1)
        keys = keys[:candidate_count]
        if keys.min() <= keys[-1] - (OUTSTANDING_BITS << 32):
            keys = keys[keys <= keys[-1] - (OUTSTANDING_BITS // 2 << 32)]
        return np.sort(keys & 0xFFFFFFFF)
