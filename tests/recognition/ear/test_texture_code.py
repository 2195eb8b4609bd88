import cv2
import numpy as np
import pytest

from device.recognition.ear.geometry import SAMPLE_MASK
from device.recognition.ear.regions import CELL_GRID
from device.recognition.ear.texture_code import correlate_textures, encode_texture


def create_texture(rng, sigmas=(0.7, 0.7), row_count=152):
    """Return noise whose first `row_count` rows are blurred by `sigmas`."""
    noise = rng.standard_normal(SAMPLE_MASK.shape, np.float32)
    texture, top = (cv2.GaussianBlur(noise, (0, 0), x, sigmaY=y) for x, y in [(0.7, 0.7), sigmas])
    texture /= texture.std()
    texture[:row_count] = top[:row_count] / top.std()
    return texture * SAMPLE_MASK


def compute_score(probe, reference, shift=(0, 0)):
    flow = np.tile(np.float32(shift), (CELL_GRID.row_count * CELL_GRID.column_count, 1))
    return correlate_textures(probe, encode_texture(reference), flow)


@pytest.mark.parametrize("shift", [(6, 0), (0, -6), (-5, 5)])
def test_texture_matches_despite_an_error_in_the_flow(shift):
    rng = np.random.default_rng(0)
    texture = create_texture(rng)
    assert compute_score(texture + create_texture(rng), texture, shift) > 5


@pytest.mark.parametrize("sigmas", [(0.7, 0.7), (2.5, 2.5), (8, 0.7), (0.7, 8)])
@pytest.mark.parametrize("row_count", [50, 152])
def test_blur_and_stripes_do_not_raise_the_score_of_unrelated_textures(sigmas, row_count):
    rng = np.random.default_rng(0)
    scores = [compute_score(*(create_texture(rng, sigmas, row_count) for _ in range(2))) for _ in range(20)]
    assert max(scores) < 2.9


def test_too_small_an_overlap_scores_zero():
    texture = create_texture(np.random.default_rng(0))
    assert compute_score(texture * (np.arange(len(texture)) < 35)[:, None], texture) == 0
