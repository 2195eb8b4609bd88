import math

import numpy as np
import pytest

from device.recognition.components import stack_templates
from device.recognition.quantisation import dequantise_levels, pack_levels, quantise_values, unpack_levels

every_bit_depth = pytest.mark.parametrize("bits", range(1, 9))


def test_level_intervals_include_their_lower_bound():
    values = np.array([-2, -1.01, -1, -0.01, 0, 0.99, 1, 1.99])
    assert quantise_values(values, 2).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_levels_dequantise_to_interval_midpoints():
    values = dequantise_levels(np.arange(4, dtype=np.uint8), 2)
    assert values.tolist() == [-1.5, -0.5, 0.5, 1.5]
    assert values.dtype == np.float32


@every_bit_depth
def test_out_of_range_values_saturate(bits):
    limit = 2 ** (bits - 1)
    values = np.array([-np.inf, -1e9, -limit - 1, limit, 1e9, np.inf])
    assert quantise_values(values, bits).tolist() == [0] * 3 + [2**bits - 1] * 3


def test_levels_are_packed_most_significant_bit_first_with_zero_padding():
    assert pack_levels(np.array([0b101, 0b001, 0b111], np.uint8), 3) == bytes([0b101_001_11, 0b1_0000000])


@every_bit_depth
def test_every_level_survives_packing(bits):
    level_count = 2**bits + 1  # odd, so that the last byte is padded below 8 bits
    ascending = (np.arange(level_count) % 2**bits).astype(np.uint8)
    levels = np.array([ascending, ascending[::-1]])
    templates = stack_templates([pack_levels(row, bits) for row in levels])
    assert templates.shape == (2, math.ceil(level_count * bits / 8))
    np.testing.assert_array_equal(unpack_levels(templates, bits, level_count), levels)


@every_bit_depth
def test_round_trip_error_is_at_most_half_a_step(bits):
    limit = 2 ** (bits - 1)
    values = np.random.default_rng(0).uniform(-limit, limit, 1001)
    templates = stack_templates([pack_levels(quantise_values(values, bits), bits)])
    (decoded,) = dequantise_levels(unpack_levels(templates, bits, len(values)), bits)
    assert np.abs(decoded - values).max() <= 0.5


@every_bit_depth
def test_unpacking_ignores_trailing_bytes(bits):
    templates = stack_templates([pack_levels(np.array([1, 0, 1], np.uint8), bits) + b"\xff"])
    assert unpack_levels(templates, bits, 3).tolist() == [[1, 0, 1]]
