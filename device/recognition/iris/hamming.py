"""The masked Hamming distance between a probe and templates, as a similarity at the best rotation."""

import numpy as np

from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.iris.iris_code import (
    COLUMN_STRIDE,
    MAX_SHIFT_WORDS,
    WORD_COUNT,
    WordArray,
    get_mask_words,
    get_sign_words,
    split_into_chunks,
)
from device.recognition.iris.probe import IrisProbe
from device.recognition.iris.rubber_sheet import COLUMN_COUNT

MIN_COMPARED_BITS = 600  # of 8,192; set by hand. With fewer valid bits in common, there is no comparison

_SHIFT_WORDS = np.arange(-MAX_SHIFT_WORDS, MAX_SHIFT_WORDS + 1)
# For each shift, the probe's column that is compared with each word of a template.
PROBE_COLUMNS = COLUMN_STRIDE * (np.arange(WORD_COUNT) + _SHIFT_WORDS[:, None]) % COLUMN_COUNT
QUADRANT_COUNT = 4
# A matrix product with ones is faster than many short sums.
_ONES_PER_WORD = np.ones(WORD_COUNT // QUADRANT_COUNT, np.float32)


def compute_hamming_similarity(probe: IrisProbe, templates: TemplateArray) -> FloatArray:
    """Return (1 - 2 * fractional Hamming distance) * sqrt(compared bits) at each template's best shift.

    Each quadrant may deviate from that shift by one word. The result is -inf below MIN_COMPARED_BITS.
    """
    compared_counts, differing_counts = _count_bits(probe, templates)
    total_counts = np.einsum("psq->ps", compared_counts)
    return select_best_similarity(total_counts, compared_counts - 2 * differing_counts)


def select_best_similarity(total_counts: FloatArray, agreement: FloatArray) -> FloatArray:
    """`total_counts` holds the compared bits, as (pairs, shifts).

    `agreement` holds the equal bits less the differing ones, as (pairs, shifts, quadrants).
    """
    best_agreement = agreement.copy("K")
    np.maximum(best_agreement[:, 1:], agreement[:, :-1], out=best_agreement[:, 1:])
    np.maximum(best_agreement[:, :-1], agreement[:, 1:], out=best_agreement[:, :-1])
    similarity = np.einsum("psq->ps", best_agreement) / np.sqrt(total_counts + 1)
    return np.asarray(np.where(total_counts >= MIN_COMPARED_BITS, similarity, -np.inf).max(axis=1))


def _count_bits(probe: IrisProbe, templates: TemplateArray) -> FloatArray:
    """Return the numbers of compared and of differing bits, as (2, templates, shifts, quadrants)."""
    signs, stable_bit_mask = probe.sign_words[PROBE_COLUMNS], probe.stable_bit_mask[PROBE_COLUMNS]
    masks = get_mask_words(templates)
    counts = np.empty((2, len(templates), len(_SHIFT_WORDS), QUADRANT_COUNT), np.float32)
    for chunk in split_into_chunks(len(templates)):
        words = masks[chunk, None] & stable_bit_mask
        counts[0, chunk] = _count_bits_per_quadrant(words)
        words &= get_sign_words(templates[chunk])[:, None] ^ signs
        counts[1, chunk] = _count_bits_per_quadrant(words)
    return counts


def _count_bits_per_quadrant(words: WordArray) -> FloatArray:
    """Return the number of set bits in each quarter of the last axis."""
    counts = np.bitwise_count(words).reshape(-1, len(_ONES_PER_WORD)).astype(np.float32)
    return np.asarray((counts @ _ONES_PER_WORD).reshape(*words.shape[:-1], QUADRANT_COUNT))
