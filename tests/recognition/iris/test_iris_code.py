import numpy as np
import pytest

from device.recognition.components import stack_templates
from device.recognition.iris import iris_code


@pytest.mark.parametrize("bits", range(1, 9))
def test_packed_and_shifted_values_unpack_to_within_one_level(bits):
    rng = np.random.default_rng(bits)
    values, mask = rng.uniform(-1, 1, (128, 8, 8)), rng.random((128, 8)) < 0.8
    template = iris_code.pack_code(values, mask, bits) + bytes(iris_code.COARSE_CODE_BYTES)

    shifted = iris_code.shift_templates(stack_templates([template]), np.array([5]))

    assert len(template) == iris_code.compute_template_size(bits)
    expected = np.roll(values * mask[:, None], 5, axis=0)
    inner, outer = iris_code.unpack_values(iris_code.split_bands(shifted))[:, 0]
    assert np.concatenate([inner, outer], axis=-1) == pytest.approx(expected, abs=2 / 2**bits)
