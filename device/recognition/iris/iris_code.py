"""The layout of an iris template.

The projection is sampled on a grid of 8 rings by 128 columns, with 8 components at each point. A template
holds a bit plane of 1,024 bytes for each bit of quantisation (the sign plane first), a mask of 128 bytes and
a coarse code of 64 bytes. In a plane, each column is a 64-bit word with a byte per component and a bit per
ring, so a rotation of the eye is a circular shift of whole words.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from device.recognition.arrays import BoolArray, FloatArray, IndexArray, TemplateArray
from device.recognition.quantisation import quantise_values

type WordArray = NDArray[np.uint64]

COMPONENT_COUNT, RING_COUNT, WORD_COUNT = 8, 8, 128
PLANE_BYTES = COMPONENT_COUNT * WORD_COUNT
MASK_BYTES = WORD_COUNT
COARSE_CODE_BYTES = 64
ROW_STRIDE = 2  # rows of the polar image per row of the projection
COLUMN_STRIDE = 2  # columns of the polar image per word
RING_ROWS = 1 + 2 * np.arange(RING_COUNT)  # of the projection
MAX_SHIFT_WORDS = 7  # in each direction: a rotation of 20 degrees

_MASK_SLICE = slice(-MASK_BYTES - COARSE_CODE_BYTES, -COARSE_CODE_BYTES)
_BYTE_BROADCAST = np.uint64(0x0101010101010101)
_LOW_NIBBLES = np.uint64(0x0F) * _BYTE_BROADCAST
_BITS_BY_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)
_SIGNS_BY_BYTE = _BITS_BY_BYTE[:, :4] * (2 * _BITS_BY_BYTE[:, 4:] - 1)
_CHUNK_SIZE = 32  # templates


def compute_template_size(bits: int) -> int:
    """Return the size in bytes of a template with `bits` bits per value."""
    return bits * PLANE_BYTES + MASK_BYTES + COARSE_CODE_BYTES


def pack_words(flags: BoolArray) -> WordArray:
    """Pack each 64 consecutive flags, such as one column's (components, rings), into a word."""
    return np.packbits(flags.ravel()).view(np.uint64)


def pack_code(values: FloatArray, mask: BoolArray, bits: int) -> bytes:
    """Return the bit planes of (words, components, rings) `values` in [-1, 1], followed by `mask`."""
    levels = quantise_values(values * 2 ** (bits - 1), bits)
    planes = [np.packbits((levels >> bit_index & 1).ravel()) for bit_index in reversed(range(bits))]
    return np.concatenate([*planes, np.packbits(mask.ravel())]).tobytes()


def split_bands(templates: TemplateArray) -> TemplateArray:
    """Return (bit planes, bands, templates, words, components) bytes, each of 4 mask and 4 value bits."""
    planes = templates[:, : _MASK_SLICE.start].view(np.uint64).reshape(len(templates), -1, WORD_COUNT)
    planes, masks = planes.swapaxes(0, 1), get_mask_words(templates)
    inner = masks & ~_LOW_NIBBLES | planes >> 4 & _LOW_NIBBLES
    outer = (masks & _LOW_NIBBLES) << 4 | planes & _LOW_NIBBLES
    return np.ascontiguousarray(np.stack([inner, outer], axis=1))[..., None].view(np.uint8)


def unpack_values(band_bytes: TemplateArray) -> FloatArray:
    """Turn (bit planes, ...) bytes of `split_bands` into (..., rings) values in [-1, 1], or 0 if occluded."""
    bits = len(band_bytes)
    values = (_SIGNS_BY_BYTE / (2**bits - 1)).take(
        band_bytes[-1], axis=0, mode="wrap"
    )  # skips a bounds check
    for bit_index in range(1, bits):
        values += (_SIGNS_BY_BYTE * (2**bit_index / (2**bits - 1))).take(band_bytes[-1 - bit_index], axis=0)
    return np.asarray(values)


def get_sign_words(templates: TemplateArray) -> WordArray:
    return templates[:, :PLANE_BYTES].view(np.uint64)


def get_mask_words(templates: TemplateArray) -> WordArray:
    """Return the masks in the layout of a plane, with each ring's bit repeated for every component."""
    return templates[:, _MASK_SLICE] * _BYTE_BROADCAST


def get_coarse_codes(templates: TemplateArray) -> WordArray:
    """Return the coarse codes, as (words, templates)."""
    return np.ascontiguousarray(templates[:, -COARSE_CODE_BYTES:].view(np.uint64).T)


def shift_templates(templates: TemplateArray, shift_words: IndexArray) -> TemplateArray:
    """Return a copy with each template's planes and mask circularly shifted by its `shift_words`."""
    shifted, rows = templates.copy(), shift_words.nonzero()[0]
    if not len(rows):
        return shifted
    planes = shifted[:, : _MASK_SLICE.start].view(np.uint64).reshape(len(shifted), -1, WORD_COUNT)
    starts = -shift_words[rows] % WORD_COUNT
    for words in (planes, shifted[:, None, _MASK_SLICE]):
        doubled = np.concatenate([words[rows]] * 2, axis=-1)
        words[rows] = sliding_window_view(doubled, WORD_COUNT, axis=-1)[np.arange(len(rows)), :, starts]
    return shifted


def split_into_chunks(template_count: int, chunk_size: int = _CHUNK_SIZE) -> list[slice]:
    """Return slices of so few templates that the arrays of their comparison fit in the CPU cache."""
    return [slice(start, start + chunk_size) for start in range(0, template_count, chunk_size)]
