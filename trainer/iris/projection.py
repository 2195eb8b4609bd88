"""The iris projection: a subspace of patches of the texture, exported as a convolution."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from device.domain.errors import DatasetError
from device.recognition.arrays import FloatArray
from device.recognition.iris.enhancement import enhance_texture, wrap_columns
from device.recognition.iris.iris_code import COMPONENT_COUNT, ROW_STRIDE
from device.recognition.iris.rubber_sheet import COLUMN_COUNT, ROW_COUNT
from device.recognition.sample import Sample
from trainer.graphs import GraphBuilder, check_agreement

SCALE_COUNT = 2
COMPONENTS_PER_SCALE = COMPONENT_COUNT // SCALE_COUNT
MAX_SAMPLE_COUNT = 400
MIN_PATCH_COUNT = 500
_PATCH_POSITIONS = np.s_[::4, ::7]  # rows, columns


class PatchSubspace(Protocol):
    """A fitted map from a flattened patch to COMPONENT_COUNT components, ordered by scale."""

    @property
    def filters(self) -> FloatArray:
        """The map's first, linear step, as (filters, patch pixels)."""

    def add_component_nodes(self, builder: GraphBuilder, responses: str) -> str:
        """Add the steps from `responses` to the components. Both are (1, channels, rows, columns)."""

    def transform_patches(self, patches: FloatArray) -> FloatArray:
        """Return the components of each row of `patches`, as the fitted estimators compute them."""


# Takes the patches, the window matrix of each scale, and a seed.
type SubspaceFitter = Callable[[FloatArray, list[FloatArray], int], PatchSubspace]


def fit_projection(
    samples: list[Sample], patch_shape: tuple[int, int], fit_subspace: SubspaceFitter, seed: int
) -> bytes:
    """Return a graph that maps a texture to its components, at every column of every second row."""
    indices = np.random.default_rng(seed).permutation(len(samples))[:MAX_SAMPLE_COUNT]
    patches = np.concatenate([_extract_unoccluded_patches(samples[index], patch_shape) for index in indices])
    if len(patches) < MIN_PATCH_COUNT:
        raise DatasetError(
            f"the images have {len(patches)} unoccluded iris patches, and training needs {MIN_PATCH_COUNT}; "
            "add images with the eyes wide open"
        )
    subspace = fit_subspace(patches, _create_window_matrices(patch_shape), seed)
    builder = GraphBuilder()
    responses = _add_convolution(builder, subspace.filters.reshape(-1, 1, *patch_shape))
    graph = builder.serialise_graph(subspace.add_component_nodes(builder, responses))

    texture = enhance_texture(samples[0])
    expected = subspace.transform_patches(_extract_all_patches(texture, patch_shape))
    check_agreement(graph, texture[None, None], expected.T)
    return graph


def _extract_unoccluded_patches(sample: Sample, patch_shape: tuple[int, int]) -> FloatArray:
    is_unoccluded = sliding_window_view(sample.mask, patch_shape)[_PATCH_POSITIONS].all(axis=(2, 3))
    patches = sliding_window_view(enhance_texture(sample), patch_shape)[_PATCH_POSITIONS]
    return patches[is_unoccluded].reshape(-1, patch_shape[0] * patch_shape[1])


def _extract_all_patches(texture: FloatArray, patch_shape: tuple[int, int]) -> FloatArray:
    """Return one row for each position of the convolution, with the same padding."""
    height, width = patch_shape
    padded = np.pad(wrap_columns(texture, width // 2), ((height // 2,), (0,)))
    return sliding_window_view(padded, patch_shape)[::ROW_STRIDE].reshape(-1, height * width)


def _create_window_matrices(patch_shape: tuple[int, int]) -> list[FloatArray]:
    """Return a Hann window for the fine scale and for the coarse one.

    The first also subtracts each row's mean, and so every angular wavelength longer than the patch. The
    second keeps those, which are all that rises above the noise in a dark, smooth iris.
    """
    radial, angular = (np.hanning(size + 2)[1:-1] for size in patch_shape)
    identity = np.eye(len(angular))
    centring = identity - angular[:, None] / angular.sum()
    return [np.kron(np.diag(radial), row_filter * angular) for row_filter in (centring, identity)]


def _add_convolution(builder: GraphBuilder, filters: FloatArray) -> str:
    """Add the input and its convolution, with circular padding of columns and zero padding of rows."""
    row_padding, column_padding = filters.shape[2] // 2, filters.shape[3] // 2
    texture = builder.add_input("texture", [1, 1, ROW_COUNT, COLUMN_COUNT])
    last_columns = builder.add_node("Slice", texture, [-column_padding], [COLUMN_COUNT], [3])
    first_columns = builder.add_node("Slice", texture, [0], [column_padding], [3])
    padded = builder.add_node("Concat", last_columns, texture, first_columns, axis=3)
    return builder.add_node(
        "Conv", padded, filters, pads=[row_padding, 0, row_padding, 0], strides=[ROW_STRIDE, 1]
    )
