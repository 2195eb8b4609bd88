"""Comparing two ears' feature maps region by region."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, IndexArray
from device.recognition.ear.geometry import SAMPLE_WINDOW

BACKBONE_STRIDE = 8  # sample pixels per cell of a feature map
CELL_GRID = SAMPLE_WINDOW.downsample_grid(BACKBONE_STRIDE)
CELL_INDICES = np.flatnonzero(CELL_GRID.create_soft_mask() > 0.1)  # a feature map has only the ear's cells
CELL_WEIGHTS = CELL_GRID.create_soft_mask().ravel()[CELL_INDICES]
NORMALISED_CELL_WEIGHTS = CELL_WEIGHTS / CELL_WEIGHTS.sum()
MAX_ROW_SHIFT, MAX_COLUMN_SHIFT = 4, 6  # in half cells; head yaw shifts a region horizontally
REGION_SIGMA_CELLS = 1.5  # a region is a Gaussian neighbourhood whose cells share one shift

CELL_ROWS, CELL_COLUMNS = np.divmod(CELL_INDICES, CELL_GRID.column_count)
IS_REGION_CENTRE = (CELL_ROWS + CELL_COLUMNS) % 2 == 0  # regions overlap so much that half of them suffice
# The grid of half cells, padded by the maximum shifts.
_UPSAMPLED_SHAPE = (
    2 * (CELL_GRID.row_count + MAX_ROW_SHIFT),
    2 * (CELL_GRID.column_count + MAX_COLUMN_SHIFT),
)


def _compute_region_weights() -> FloatArray:
    """Return each cell's weight in each region, as (regions, cells)."""
    squared_distances = (CELL_ROWS[:, None] - CELL_ROWS) ** 2 + (CELL_COLUMNS[:, None] - CELL_COLUMNS) ** 2
    kernels = np.exp(-squared_distances / (2 * REGION_SIGMA_CELLS**2))
    weights = kernels * CELL_WEIGHTS / (kernels @ CELL_WEIGHTS)[:, None]
    return np.asarray(weights[IS_REGION_CENTRE], np.float32)


def _compute_shifted_indices() -> IndexArray:
    """Return the flat index into the upsampled grid of each cell at each shift, as (cells, shifts)."""
    row_shifts, column_shifts = np.indices((2 * MAX_ROW_SHIFT + 1, 2 * MAX_COLUMN_SHIFT + 1)).reshape(2, -1)
    coordinates = (2 * CELL_ROWS[:, None] + row_shifts, 2 * CELL_COLUMNS[:, None] + column_shifts)
    return np.ravel_multi_index(coordinates, _UPSAMPLED_SHAPE)


_REGION_WEIGHTS = _compute_region_weights()
_SHIFTED_INDICES = _compute_shifted_indices()


def normalise_vectors(vectors: FloatArray) -> FloatArray:
    """Scale `vectors` to unit L2 norm along the last axis."""
    return np.asarray(vectors / (np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-9))


def compare_regions(probe_map: FloatArray, reference_maps: FloatArray) -> FloatArray:
    """Return three mean cosines between `probe_map` (cells, features) and each of `reference_maps`.

    Each region takes its own best shift. The means are over all regions, the lowest half and the lowest
    quarter, so a local match such as an earring cannot raise the last two. The mean over all shifts is
    subtracted, because shift-invariant similarity comes from skin and camera, not from identity.
    """
    reference_cells = np.ascontiguousarray(normalise_vectors(reference_maps).swapaxes(0, 1))
    cosines = reference_cells @ _gather_shifted_cells(probe_map).swapaxes(1, 2)
    cell_count, reference_count, shift_count = cosines.shape
    region_cosines = cosines.reshape(cell_count, -1).T @ _REGION_WEIGHTS.T
    sorted_peaks = np.sort(region_cosines.reshape(reference_count, shift_count, -1).max(axis=1))
    means = [sorted_peaks[:, : len(_REGION_WEIGHTS) // divisor].mean(axis=1) for divisor in (1, 2, 4)]
    baseline = np.tensordot(NORMALISED_CELL_WEIGHTS, cosines, 1).mean(axis=1, keepdims=True)
    return np.asarray(np.column_stack(means) - baseline)


def _gather_shifted_cells(feature_map: FloatArray) -> FloatArray:
    """Return the interpolated unit vector at each shift from each cell, as (cells, shifts, features)."""
    feature_count = feature_map.shape[1]
    upsampled = np.zeros((*_UPSAMPLED_SHAPE, feature_count), np.float32)
    upsampled[2 * CELL_ROWS + MAX_ROW_SHIFT, 2 * CELL_COLUMNS + MAX_COLUMN_SHIFT] = feature_map
    kernel = np.array([0.5, 1, 0.5])  # bilinear interpolation
    upsampled = normalise_vectors(
        cv2.sepFilter2D(upsampled, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)
    )
    return np.asarray(np.take(upsampled.reshape(-1, feature_count), _SHIFTED_INDICES, axis=0))
