"""The discriminative subspace of the backbone's feature maps."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_svd

from device.recognition.arrays import FloatArray, IndexArray
from device.recognition.ear.regions import CELL_WEIGHTS, NORMALISED_CELL_WEIGHTS
from device.recognition.ear.structure import FEATURES_PER_CELL, VIEW_DIMENSION_COUNT
from trainer.graphs import GraphBuilder

NUISANCE_AXIS_COUNT = 192
ORIGINAL_WEIGHT = 2.5  # of a sample, relative to each of its augmented copies

_SQRT_CELL_WEIGHTS = np.sqrt(CELL_WEIGHTS)[:, None]
_POOLING_WEIGHTS = NORMALISED_CELL_WEIGHTS[None]


@dataclass(frozen=True)
class Subspace:
    """2D-PCA of each map after within-person whitening of its channels, then whitening of the whole map."""

    mean: FloatArray  # (cells, channels)
    channel_axes: FloatArray  # (channels, FEATURES_PER_CELL)
    # (axes, cells * FEATURES_PER_CELL): the within-person axes, strongest first, then the population axes
    nuisance_axes: FloatArray
    attenuation: FloatArray  # (axes,): the fraction removed along each nuisance axis
    texture_mean: FloatArray  # (channels,): a texture is the square root of a map, pooled over its cells
    texture_whitening: FloatArray  # (channels, channels)

    def project_maps(self, maps: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each map's projection, and its novelty: squared norm of projection times that of texture."""
        vectors = ((maps - self.mean) @ self.channel_axes * _SQRT_CELL_WEIGHTS).reshape(len(maps), -1)
        vectors -= (vectors @ self.nuisance_axes.T * self.attenuation) @ self.nuisance_axes
        textures = (_compute_textures(maps) - self.texture_mean) @ self.texture_whitening
        novelties = np.sum(vectors**2, axis=1) * np.sum(textures**2, axis=(1, 2))
        return vectors.reshape(len(maps), -1, FEATURES_PER_CELL), novelties

    def add_projection_nodes(self, graph: GraphBuilder, feature_map: str) -> tuple[str, str, str]:
        """Add `project_maps` for one map, and return the novelty, view and projection tensors.

        The view is the map's coordinates along the strongest within-person axes.
        """
        cells = graph.add_node("MatMul", graph.add_node("Sub", feature_map, self.mean), self.channel_axes)
        vector = graph.add_node("Reshape", graph.add_node("Mul", cells, _SQRT_CELL_WEIGHTS), [1, -1])
        axes = graph.add_constant(self.nuisance_axes)  # most of the model's size
        coordinates = graph.add_node("Gemm", vector, axes, transB=1)
        view = graph.add_node(
            "Slice", graph.add_node("Reshape", coordinates, [-1]), [0], [VIEW_DIMENSION_COUNT]
        )
        nuisance = graph.add_node("MatMul", graph.add_node("Mul", coordinates, self.attenuation), axes)
        vector = graph.add_node("Sub", vector, nuisance)

        magnitudes = graph.add_node("Sqrt", graph.add_node("Abs", feature_map))
        texture = graph.add_node("MatMul", _POOLING_WEIGHTS, magnitudes)
        texture = graph.add_node("Sub", texture, self.texture_mean)
        texture = graph.add_node("MatMul", texture, self.texture_whitening)
        squared_norms = [graph.add_node("ReduceSumSquare", tensor) for tensor in (vector, texture)]
        novelty = graph.add_node("Mul", *squared_norms)
        return novelty, view, graph.add_node("Reshape", vector, [-1, FEATURES_PER_CELL])


def fit_subspace(maps: FloatArray, labels: IndexArray) -> Subspace:
    """Fit on `maps`, which is (samples, copies, cells, channels). Copy 0 is the unaugmented sample."""
    mean = maps.mean(axis=(0, 1))
    centred = (maps - mean) * _SQRT_CELL_WEIGHTS
    within_scatter = _compute_scatter(centred - _compute_person_means(centred, labels), shrinkage=0.3)
    _, eigenvectors = eigh(_compute_scatter(centred, shrinkage=0.0), within_scatter)
    channel_axes = eigenvectors[:, : -FEATURES_PER_CELL - 1 : -1].astype(np.float32)

    vectors = (centred.reshape(-1, len(channel_axes)) @ channel_axes).reshape(*maps.shape[:2], -1)
    within_axes, within_attenuation = _fit_within_person_axes(vectors, labels)
    centroids = np.array([vectors[labels == label].mean(axis=(0, 1)) for label in np.unique(labels)])
    centroids = centroids - (centroids @ within_axes.T * within_attenuation) @ within_axes
    population_axes, population_attenuation = _fit_population_axes(centroids)

    textures = _compute_textures(maps)
    texture_mean = textures.mean(axis=(0, 1, 2))
    texture_variances, texture_axes = eigh(_compute_scatter(textures - texture_mean, shrinkage=0.1))
    return Subspace(
        mean,
        channel_axes,
        np.vstack([within_axes, population_axes]),
        np.hstack([within_attenuation, population_attenuation]),
        texture_mean,
        texture_axes / np.sqrt(texture_variances),
    )


def _fit_within_person_axes(vectors: FloatArray, labels: IndexArray) -> tuple[FloatArray, FloatArray]:
    """Return the principal axes of within-person variation, and the attenuation that whitens each."""
    residuals = vectors - _compute_person_means(vectors, labels)
    residuals[:, 0] *= ORIGINAL_WEIGHT
    residuals = residuals.reshape(-1, residuals.shape[-1])
    axis_count = min(NUISANCE_AXIS_COUNT, len(residuals))
    _, singular_values, axes = randomized_svd(residuals, axis_count, n_iter=1, random_state=0)
    noise_floor = 0.3 * np.vdot(residuals, residuals) / residuals.shape[1]
    return axes, 1 - 1 / np.sqrt(1 + singular_values**2 / noise_floor)


def _fit_population_axes(centroids: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the axes that many people share, and the attenuation of each to the median singular value.

    Shared axes discriminate poorly. More attenuation would erase the training people, who are often enrolled.
    """
    _, singular_values, axes = np.linalg.svd(centroids, full_matrices=False)
    median = np.median(singular_values)
    is_shared = singular_values > median
    return axes[is_shared], 1 - median / singular_values[is_shared]


def _compute_textures(maps: FloatArray) -> FloatArray:
    return np.asarray(_POOLING_WEIGHTS @ np.sqrt(np.abs(maps)))


def _compute_person_means(values: FloatArray, labels: IndexArray) -> FloatArray:
    """Return, for each sample, the mean of `values` over all samples and copies with its label."""
    unique_labels, rows = np.unique(labels, return_inverse=True)
    return np.array([values[labels == label].mean(axis=(0, 1)) for label in unique_labels])[rows, None]


def _compute_scatter(values: FloatArray, shrinkage: float) -> FloatArray:
    """Return the scatter matrix of the last axis, plus a ridge of `shrinkage` times the mean variance."""
    rows = values.reshape(-1, values.shape[-1])
    scatter = rows.T @ rows / len(rows)
    scatter[np.diag_indices_from(scatter)] += shrinkage * scatter.diagonal().mean()
    return np.asarray(scatter)
