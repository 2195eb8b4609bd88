"""Registering a probe to a reference by their descriptors.

A flow is each reference cell's displacement (x, y) to the same point of the probe, in sample pixels.
"""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from device.recognition.ear.network_layout import CELL_PIXELS
from device.recognition.ear.regions import CELL_COLUMNS, CELL_GRID, CELL_INDICES, CELL_ROWS

# In half cells. A turn of the head moves the folds mostly sideways.
MAX_ROW_SHIFT, MAX_COLUMN_SHIFT = 3, 5
# These were set on the tuning people.
TEMPERATURE = 0.05  # of a cosine
SMOOTHING_SIGMAS = (2.5, 3.25)  # (x, y) in cells
RESIDUAL_DAMPING = 2.0  # a weight, in cells, on a residual of 0

_GRID_ROWS, _GRID_COLUMNS = np.indices(CELL_GRID[:2]).reshape(2, -1)
_AFFINE_BASIS = np.column_stack([_GRID_COLUMNS / 6 - 1, _GRID_ROWS / 9 - 1, np.ones(len(_GRID_ROWS))]).astype(
    np.float32
)
_CELL_BASIS = _AFFINE_BASIS[CELL_INDICES]
_ROW_SHIFTS, _COLUMN_SHIFTS = np.indices((2 * MAX_ROW_SHIFT + 1, 2 * MAX_COLUMN_SHIFT + 1)).reshape(2, -1)
_PIXEL_SHIFTS = CELL_PIXELS * np.column_stack(
    [_COLUMN_SHIFTS - MAX_COLUMN_SHIFT, _ROW_SHIFTS - MAX_ROW_SHIFT]
).astype(np.float32)


def compute_kernel(column_sigma: float, row_sigma: float) -> FloatArray:
    """Return the Gaussian weight of each of the ear's cells at every cell of the grid."""
    columns, rows = _GRID_COLUMNS[:, None] - CELL_COLUMNS, _GRID_ROWS[:, None] - CELL_ROWS
    kernel = np.exp(-0.5 * ((columns / column_sigma) ** 2 + (rows / row_sigma) ** 2))
    return np.asarray(np.where(kernel > 1e-4, kernel, 0), np.float32)  # subnormal numbers are slow


_SMOOTHING_KERNEL = compute_kernel(*SMOOTHING_SIGMAS)


def gather_shifted_descriptors(descriptors: FloatArray) -> FloatArray:
    """From a map with a row and a column for each half cell, return (cells, shifts, features)."""
    padded = np.pad(descriptors, [(MAX_ROW_SHIFT,) * 2, (MAX_COLUMN_SHIFT,) * 2, (0, 0)])
    return np.asarray(
        padded[2 * CELL_ROWS[:, None] + _ROW_SHIFTS, 2 * CELL_COLUMNS[:, None] + _COLUMN_SHIFTS]
    )


def estimate_flows(shifted_probe: FloatArray, references: FloatArray, cell_weights: FloatArray) -> FloatArray:
    """Return an affine fit to the cells' expected shifts plus their smoothed residual, for the whole grid.

    `references` is (references, cells, features), and `cell_weights` (references, cells).
    """
    exponents = references.swapaxes(0, 1) @ shifted_probe.mT
    exponents -= 1
    exponents /= np.float32(TEMPERATURE)
    likelihoods = cv2.exp(exponents.reshape(-1, len(_PIXEL_SHIFTS))).reshape(exponents.shape).swapaxes(0, 1)
    evidence = likelihoods @ np.ones(len(_PIXEL_SHIFTS), np.float32)
    shifts = likelihoods @ _PIXEL_SHIFTS / evidence[..., None]
    weights = (cell_weights * evidence**0.2)[..., None]
    weights /= weights.mean(axis=1, keepdims=True) + np.float32(1e-20)

    weighted_basis = _CELL_BASIS.T * weights.mT
    normal_matrices = weighted_basis @ _CELL_BASIS + np.eye(3, dtype=np.float32) / 100
    affine = _AFFINE_BASIS @ np.linalg.solve(normal_matrices, weighted_basis @ shifts)
    residuals = _SMOOTHING_KERNEL @ ((shifts - affine[:, CELL_INDICES]) * weights)
    return np.asarray(affine + residuals / (_SMOOTHING_KERNEL @ weights + RESIDUAL_DAMPING))
