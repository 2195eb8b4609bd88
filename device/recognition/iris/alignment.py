"""Comparing two irises sector by sector, with a separate shift for each sector.

The rubber-sheet model and the segmentation are both inexact. The shifts of successive sectors are the states
of a hidden Markov model, and the forward algorithm sums over all their sequences. The result is the
log-likelihood ratio of a mated to a non-mated comparison.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.iris.iris_code import (
    COLUMN_STRIDE,
    COMPONENT_COUNT,
    MAX_SHIFT_WORDS,
    RING_COUNT,
    RING_ROWS,
    WORD_COUNT,
    split_bands,
    unpack_values,
)

BAND_COUNT, SECTOR_COUNT = 2, 16  # the inner and outer bands are aligned independently

# The model's parameters were set by hand. The calibration measures the FMR that results from them.
MATED_CORRELATION = 0.4  # low, because the mated pairs of low quality determine the FNMR
NON_MATED_VARIANCE = 3.3  # of the inner product, per value; above 1 because adjacent values are correlated
SECTOR_OUTLIER_PROBABILITY = 0.3  # that an eyelash or a reflection leaves a mated sector uncorrelated

_RING_WEIGHTS = np.array([1, 1, 1, 1, 0.9, 0.8, 0.7, 0.5], np.float32)  # texture weakens towards the limbus
_RADIAL_SHIFTS = np.arange(-1, 2)  # in rows of the projection
_WORD_SHIFT_COUNT = 2 * MAX_SHIFT_WORDS + 1
_ANGULAR_SHIFT_COUNT = COLUMN_STRIDE * _WORD_SHIFT_COUNT  # one column apart
_SHIFTED_ROWS = np.minimum(RING_ROWS.reshape(BAND_COUNT, 1, -1) + _RADIAL_SHIFTS[:, None], RING_ROWS[-1])
_VALUES_PER_SECTOR = WORD_COUNT // SECTOR_COUNT * RING_COUNT // BAND_COUNT * COMPONENT_COUNT
# The chain is not circular, so it starts and ends under the upper eyelid.
_SECTOR_ORDER = np.roll(np.arange(SECTOR_COUNT), SECTOR_COUNT // 4)


def _create_transition_matrix(prior: FloatArray) -> FloatArray:
    """Return the probability of each shift (row), given the shift of the previous sector (column)."""
    shifts = np.arange(len(prior))
    weights = np.exp(-1.75 * np.abs(shifts[:, None] - shifts)) * prior[:, None]
    return np.asarray(weights / weights.sum(axis=0), np.float32)


_RADIAL_PRIOR = np.exp(-0.5 * (_RADIAL_SHIFTS / 0.75) ** 2)
_ANGULAR_PRIOR = np.ones(_ANGULAR_SHIFT_COUNT)
_RADIAL_TRANSITIONS = _create_transition_matrix(_RADIAL_PRIOR)
_ANGULAR_TRANSITIONS = _create_transition_matrix(_ANGULAR_PRIOR)
_INITIAL_PROBABILITIES = np.kron(_RADIAL_PRIOR, _ANGULAR_PRIOR).astype(np.float32)[:, None]
_INITIAL_PROBABILITIES /= _INITIAL_PROBABILITIES.sum()
_STATE_COUNT = len(_INITIAL_PROBABILITIES)
_RESCALING_INTERVAL = 3  # sectors. Each ratio is under exp(25), and float32 holds exp(88)
_ONES_PER_STATE = np.ones(_STATE_COUNT, np.float32)
_LOG_RATIO_PER_PRODUCT = MATED_CORRELATION / NON_MATED_VARIANCE
_MIN_BATCH_SIZE = 6  # references; from this many on, copying a sector's shifts for a matrix product pays


class SectorAligner:
    """A probe's sectors at every shift, as overlapping views of one array."""

    def __init__(self, values: FloatArray, scale_count: int) -> None:
        """`values` is the probe's projection, as (components, rows, columns), ordered by scale."""
        self._scale_count = scale_count
        padding = COLUMN_STRIDE * MAX_SHIFT_WORDS
        padded = np.concatenate([values[..., -padding:], values, values[..., :padding]], axis=-1)
        shape = (scale_count, COMPONENT_COUNT // scale_count, *_SHIFTED_ROWS.shape, -1, COLUMN_STRIDE)
        weights = _LOG_RATIO_PER_PRODUCT * _RING_WEIGHTS.reshape(BAND_COUNT, 1, -1, 1)
        # (scales, bands, radial shifts, columns of a word, words, components, rings): a sector is contiguous.
        contiguous = np.ascontiguousarray(
            (padded[:, _SHIFTED_ROWS] * weights).reshape(shape).transpose(0, 2, 3, 6, 5, 1, 4)
        )
        _, band_stride, radial_stride, column_stride, word_stride, _, value_stride = contiguous.strides
        sector_stride = word_stride * WORD_COUNT // SECTOR_COUNT
        shift_shape = (len(_RADIAL_SHIFTS), _WORD_SHIFT_COUNT, COLUMN_STRIDE)
        self._shifted_sectors = as_strided(
            contiguous,
            (SECTOR_COUNT, scale_count * BAND_COUNT, *shift_shape, _VALUES_PER_SECTOR // scale_count),
            (sector_stride, band_stride, radial_stride, word_stride, column_stride, value_stride),
        )
        unshifted_sectors = self._shifted_sectors[:, :, len(_RADIAL_SHIFTS) // 2, MAX_SHIFT_WORDS, 0]
        # With a reference's squares, these give the midpoint between the mated and the non-mated mean.
        self._midpoint_weights = unshifted_sectors[..., None] ** 2 * np.float32(NON_MATED_VARIANCE / 2)

    def compute_log_likelihood_ratios(self, references: TemplateArray) -> FloatArray:
        """Return the ratios as (references, scales, bands)."""
        forward, log_ratios = _INITIAL_PROBABILITIES, np.zeros(1)
        for index, sector_ratios in enumerate(self._generate_sector_ratios(references)):
            forward = np.multiply(_apply_transitions(forward), sector_ratios, out=sector_ratios)
            if index % _RESCALING_INTERVAL == 0:  # as it is for the last sector
                totals = _ONES_PER_STATE.dot(forward)
                forward *= 1 / totals
                log_ratios = log_ratios + np.log(totals)
        return log_ratios.reshape(self._scale_count, BAND_COUNT, -1).transpose(2, 0, 1)

    def _generate_sector_ratios(self, references: TemplateArray) -> Iterator[FloatArray]:
        """Yield each sector's likelihood ratios in order, as (states, scales * bands * references)."""
        groups = split_bands(references).view(np.uint32)  # 4 components at a time are faster to reorder
        groups = groups.reshape(
            *groups.shape[:3], SECTOR_COUNT, WORD_COUNT // SECTOR_COUNT, self._scale_count, -1
        )
        # (bit planes, sectors, scales, bands, references, words, components)
        bands = np.ascontiguousarray(groups.transpose(0, 3, 5, 1, 2, 4, 6)).view(np.uint8)
        if len(references) < _MIN_BATCH_SIZE:
            yield from self._compute_ratios(bands, slice(None))[_SECTOR_ORDER]
        else:  # one sector at a time fits in the CPU cache
            for index in _SECTOR_ORDER:
                yield self._compute_ratios(bands, slice(index, index + 1))[0]

    def _compute_ratios(self, bands: TemplateArray, sector_slice: slice) -> FloatArray:
        shifted = self._shifted_sectors[sector_slice]
        shape = (*shifted.shape[:2], -1, shifted.shape[-1])
        sectors = unpack_values(bands[:, sector_slice]).reshape(shape)
        ratios = np.empty((len(shifted), _STATE_COUNT, *sectors.shape[1:3]), np.float32)
        products = ratios.swapaxes(1, 2)
        if sectors.shape[2] < _MIN_BATCH_SIZE:
            products = products.reshape(*shifted.shape[:-1], -1, copy=False)
            np.vecdot(shifted[..., None, :], sectors[:, :, None, None, None], out=products)
        else:
            np.matmul(shifted.reshape(shape), sectors.mT, out=products)
        midpoints = np.square(sectors, out=sectors) @ self._midpoint_weights[sector_slice]
        ratios = ratios.reshape(len(shifted), _STATE_COUNT, -1)
        ratios -= midpoints.reshape(len(shifted), 1, -1) - math.log(1 - SECTOR_OUTLIER_PROBABILITY)
        rows = ratios.reshape(len(shifted), -1)
        cv2.exp(rows, rows)  # 7 times as fast as NumPy's
        ratios += SECTOR_OUTLIER_PROBABILITY
        return ratios


def _apply_transitions(probabilities: FloatArray) -> FloatArray:
    """Advance (states, chains) by one sector. The radial and the angular shift change independently."""
    by_shift = probabilities.reshape(len(_RADIAL_SHIFTS), _ANGULAR_SHIFT_COUNT, -1)
    by_radial_shift = (_ANGULAR_TRANSITIONS @ by_shift).reshape(len(_RADIAL_SHIFTS), -1)
    return np.asarray(_RADIAL_TRANSITIONS.dot(by_radial_shift)).reshape(_STATE_COUNT, -1)
