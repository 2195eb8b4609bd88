import math

import numpy as np
import pytest

from device.recognition.baselines.quantiser import Quantiser
from device.recognition.components import stack_templates

FEATURES = np.random.default_rng(0).normal(size=(2000, 5)) * [1, 10, 100, 0.1, 3]
# Max (1960): by bit depth, the mean squared error of the optimal uniform quantiser of a unit Gaussian.
OPTIMAL_ERRORS = {1: 0.3634, 2: 0.1188, 3: 0.0374, 4: 0.0115, 5: 0.0035}


def encode_and_decode(bits):
    quantiser = Quantiser.from_features(FEATURES, bits)
    templates = stack_templates([quantiser.encode_features(row) for row in FEATURES])
    return templates, quantiser.decode_templates(templates)


@pytest.mark.parametrize("bits", range(1, 9))
def test_each_feature_uses_the_bit_depth(bits):
    templates, decoded = encode_and_decode(bits)
    assert templates.shape[1] == math.ceil(5 * bits / 8)
    assert 2 ** (bits - 1) < len(np.unique(decoded[:, 0])) <= 2**bits


@pytest.mark.parametrize("bits", OPTIMAL_ERRORS)
def test_error_equals_that_of_the_optimal_uniform_quantiser(bits):
    _, decoded = encode_and_decode(bits)
    error = np.mean(np.square(decoded - FEATURES) / FEATURES.var(axis=0))
    assert error == pytest.approx(OPTIMAL_ERRORS[bits], rel=0.15)


def test_out_of_range_features_saturate():
    assert Quantiser(4, np.ones(2)).encode_features(np.array([1e9, -1e9])) == b"\xf0"
