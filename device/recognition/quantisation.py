"""The uniform b-bit quantiser of every template. Values are in quantisation steps, centred on zero."""

import numpy as np
from numpy.typing import NDArray

from device.recognition.arrays import FloatArray, TemplateArray


def quantise_values(values: FloatArray, bits: int) -> NDArray[np.uint8]:
    """Return each value's level, from 0 to 2**bits - 1. Values outside that range saturate."""
    return np.asarray(np.clip(values + 2 ** (bits - 1), 0, 2**bits - 1), np.uint8)


def dequantise_levels(levels: NDArray[np.uint8], bits: int) -> FloatArray:
    """Return the midpoint of each level's interval, as float32."""
    return np.asarray(levels - np.float32((2**bits - 1) / 2))


def pack_levels(levels: NDArray[np.uint8], bits: int) -> bytes:
    """Concatenate the low `bits` bits of each level, most significant first."""
    return np.packbits(np.unpackbits(levels.reshape(-1, 1), axis=1)[:, 8 - bits :]).tobytes()


def unpack_levels(templates: TemplateArray, bits: int, level_count: int) -> NDArray[np.uint8]:
    """Return the first `level_count` levels of each template, as (template_count, level_count)."""
    if bits == 8:
        return templates[:, :level_count]
    digits = np.unpackbits(templates, axis=1, count=level_count * bits)
    digits = digits.reshape(len(templates), level_count, bits)
    levels = digits[..., 0].copy()
    for bit_index in range(1, bits):
        levels += levels + digits[..., bit_index]
    return levels
