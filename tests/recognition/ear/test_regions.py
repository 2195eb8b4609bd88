import numpy as np

from device.recognition.ear.regions import CELL_GRID, CELL_INDICES, compare_regions
from device.recognition.ear.structure import FEATURES_PER_CELL


def test_regions_are_registered_independently():
    shape = (CELL_GRID.row_count, CELL_GRID.column_count, FEATURES_PER_CELL)
    grid = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    top, bottom = np.array_split(grid, 2)
    sheared_grid = np.vstack([np.roll(top, 1, axis=1), np.roll(bottom, -1, axis=1)])
    probe, reference = (cells.reshape(-1, FEATURES_PER_CELL)[CELL_INDICES] for cells in (grid, sheared_grid))
    identical, sheared, unrelated = compare_regions(probe, np.array([probe, reference, -probe[::-1]]))
    assert identical.min() > 0.9
    assert sheared[0] > 0.7
    assert unrelated.max() < 0.15


def test_partial_match_does_not_raise_lowest_quarter():
    shape = (2, len(CELL_INDICES), FEATURES_PER_CELL)
    probe, reference = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    reference[: len(CELL_INDICES) // 2] = probe[: len(CELL_INDICES) // 2]
    ((overall_mean, _, lowest_quarter_mean),) = compare_regions(probe, reference[None])
    assert lowest_quarter_mean < 0.15 < 0.4 < overall_mean
