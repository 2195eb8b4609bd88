"""The microtexture at 2 bits a pixel, and its correlation with a registered probe.

Each cell's 8x8 pixels are one word of signs and one of stable bits, so a correlation is two bit counts.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from device.recognition.arrays import FloatArray
from device.recognition.ear.geometry import SAMPLE_WINDOW
from device.recognition.ear.microtexture import PIXEL_GRID
from device.recognition.ear.regions import CELL_COLUMNS, CELL_GRID, CELL_INDICES, CELL_ROWS, IS_REGION_CENTRE
from device.recognition.ear.registration import compute_kernel

type Words = NDArray[np.uint64]

CODE_BYTES = 2 * 8 * len(CELL_INDICES)
# These were set on the tuning people. The folds hide and move one another, so a flow is far from exact.
SEARCH_RADIUS = 8  # pixels
PATCH_SIGMAS, REGION_SIGMAS = (0.6, 0.8), (1.3, 1.6)  # (x, y) in cells; a patch is rigid, and a region not
FRAGILE_BIT_THRESHOLD = 0.5
MIN_CELL_COUNT = 40  # with texture in both samples
PEAK_RMS_MEAN, PEAK_RMS_DEVIATION = 2.037, 0.056  # of non-mated pairs
NON_MATED_MEAN, NON_MATED_DEVIATION = 2.25, 0.172  # the scale of the score, which stored SVMs expect

_STABLE_BITS_PER_CELL = 44  # of 64, in a cell that is all skin
# Each cell's weight, as (cells, patches) and (cells, regions).
_PATCH_KERNEL = compute_kernel(*PATCH_SIGMAS)[CELL_INDICES]
_REGION_KERNEL = compute_kernel(*REGION_SIGMAS)[CELL_INDICES[IS_REGION_CENTRE]].T.copy()
_SQUARED_PATCH_KERNEL, _REGION_TOTALS = _PATCH_KERNEL**2, _REGION_KERNEL.sum(axis=1)
_SHIFT_COUNT = (2 * SEARCH_RADIUS + 1) ** 2
_WORDS_PER_COLUMN = SAMPLE_WINDOW.row_count + 2 * SEARCH_RADIUS - 7
_COLUMN_SHIFTS, _ROW_SHIFTS = np.indices((2 * SEARCH_RADIUS + 1,) * 2).reshape(2, -1, 1)
# Into the result of `_pack_words`, as (shifts, cells).
_WORD_INDICES = (8 * CELL_COLUMNS + _COLUMN_SHIFTS) * _WORDS_PER_COLUMN + 8 * CELL_ROWS + _ROW_SHIFTS


def encode_texture(texture: FloatArray) -> Words:
    """Return (2, cells): the signs, and the stable bits."""
    return np.asarray(_pack_words(texture).take(_WORD_INDICES[_SHIFT_COUNT // 2], axis=1))


def measure_coverage(codes: Words) -> FloatArray:
    """Return about 1 for each cell of (..., 2, cells) `codes` that is all skin, and 0 for a masked one."""
    return np.asarray(np.minimum(np.bitwise_count(codes[..., 1, :]) / np.float32(_STABLE_BITS_PER_CELL), 1))


def correlate_textures(probe: FloatArray, reference: Words, flow: FloatArray) -> float:
    """Return how well the regions of two textures match, each at its best shift from `flow`, or 0.

    A correlation is in deviations of that patch's correlations at all shifts. So a non-mated pair has
    about the same score on any camera, even where blur or stripes leave few independent pixels.
    """
    weights, correlations = measure_coverage(reference), _correlate_cells(probe, reference, flow)
    nonzero_counts = (correlations != 0).sum(axis=0, dtype=np.uint16)
    is_compared = (weights > 0.5) & (nonzero_counts > _SHIFT_COUNT / 2)
    if np.count_nonzero(is_compared) < MIN_CELL_COUNT:
        return 0.0
    patches = correlations.astype(np.float32) @ _PATCH_KERNEL
    squared_norms = weights @ _SQUARED_PATCH_KERNEL + np.float32(1e-3)
    variances = np.einsum("sp,sp->p", patches, patches) / (_SHIFT_COUNT * squared_norms)
    variances = np.maximum(variances, variances[is_compared].mean())  # a patch's own estimate is noisy
    peaks = _dilate_shifts(patches)
    peaks *= cv2.max(peaks, 0)
    energies = peaks @ (_REGION_KERNEL * (weights / (variances * squared_norms))[:, None])
    peak_rms = math.sqrt(energies.max(axis=0).sum() / (weights @ _REGION_TOTALS))
    return NON_MATED_MEAN + NON_MATED_DEVIATION * (peak_rms - PEAK_RMS_MEAN) / PEAK_RMS_DEVIATION


def _correlate_cells(probe: FloatArray, reference: Words, flow: FloatArray) -> NDArray[np.int8]:
    """Return the agreeing minus the differing stable bits, as (shifts, cells)."""
    points = cv2.resize(flow.reshape(*CELL_GRID[:2], 2), SAMPLE_WINDOW.size) + PIXEL_GRID
    warped = cv2.remap(probe, points, None, cv2.INTER_LINEAR)
    words = _pack_words(warped).take(_WORD_INDICES, axis=1, mode="wrap")  # skips a bounds check
    signs, stable_bits = words
    signs ^= reference[0]
    stable_bits &= reference[1]
    signs &= stable_bits
    differing_counts, compared_counts = np.bitwise_count(words).view(np.int8)
    return np.asarray(compared_counts - differing_counts - differing_counts)


def _dilate_shifts(values: FloatArray) -> FloatArray:
    """Return the maximum over each 3x3 shifts, so that a patch may move a pixel from its region."""
    values = values.reshape(2 * SEARCH_RADIUS + 1, -1, len(CELL_INDICES))
    values = np.maximum(np.maximum(values[:-2], values[1:-1]), values[2:])
    values = np.maximum(np.maximum(values[:, :-2], values[:, 1:-1]), values[:, 2:])
    return np.asarray(values.reshape(-1, len(CELL_INDICES)))


def _pack_words(texture: FloatArray) -> Words:
    """Return the signs and the stable bits of the 8x8 pixels at each position of the padded `texture`."""
    padding = (SEARCH_RADIUS, SEARCH_RADIUS)
    columns = cv2.copyMakeBorder(cv2.transpose(texture), *padding, *padding, cv2.BORDER_CONSTANT)
    runs = np.array([columns > 0, np.abs(columns) > FRAGILE_BIT_THRESHOLD]).view(np.uint8)
    # Each column becomes a run of bytes, which hold it and the next 7 columns. Any 8 of a run make a word.
    for step in (1, 2, 4):
        runs = runs[:, :-step] * np.uint8(2**step) + runs[:, step:]
    words: Words = np.ndarray((*runs.shape[:2], _WORDS_PER_COLUMN), np.uint64, runs, strides=runs.strides)
    return words.reshape(2, -1)
