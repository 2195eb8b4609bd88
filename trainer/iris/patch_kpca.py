"""Polynomial kernel PCA of iris patches.

A patch is first reduced to a few PCA coefficients. The kernel's feature space then has so few dimensions that
a few landmarks span it. So the fit is exact kernel PCA of all patches, in time linear in their number, and
each component is a fixed polynomial of the coefficients: the graph holds no training patch.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from device.recognition.arrays import FloatArray
from device.recognition.iris.iris_code import COMPONENT_COUNT, ROW_STRIDE
from device.recognition.iris.rubber_sheet import COLUMN_COUNT, ROW_COUNT
from trainer.graphs import GraphBuilder
from trainer.iris.projection import COMPONENTS_PER_SCALE, SCALE_COUNT
from trainer.subspaces.kernel import PolynomialKernel, fit_kernel_pca, generate_gaussian_landmarks
from trainer.subspaces.linear import fit_pca, unmix_components
from trainer.subspaces.steps import Linear

LANDMARKS_PER_DIMENSION = 2  # of the feature space; with only one, their kernel matrix is ill-conditioned


class _Scale(NamedTuple):
    filters: FloatArray  # from a patch to its coefficients, whose mean squared length is 1
    kernel: PolynomialKernel
    unmixing: Linear  # from the kernel values to the components

    def transform_patches(self, patches: FloatArray) -> FloatArray:
        return self.unmixing(self.kernel(patches @ self.filters.T))

    def expand_polynomials(self) -> FloatArray:
        """Return each component as a tensor to contract `degree` times with (coefficients, 1)."""
        landmarks = self.kernel.landmarks
        extended = np.column_stack([landmarks, np.full(len(landmarks), self.kernel.offset)])
        terms = self.unmixing.axes
        for _ in range(self.kernel.degree):
            terms = (terms[:, :, None] * extended[:, None]).reshape(len(landmarks), -1)
        tensors = terms.sum(axis=0).reshape(COMPONENTS_PER_SCALE, -1)
        tensors[:, -1] -= self.unmixing.mean @ self.unmixing.axes  # the constant term
        return np.asarray(tensors.reshape(-1, extended.shape[1]))


class KpcaSubspace(NamedTuple):
    """A `PatchSubspace` whose components are polynomials of its filter responses."""

    scales: list[_Scale]

    @classmethod
    def from_patches(
        cls,
        patches: FloatArray,
        windows: list[FloatArray],
        seed: int,
        *,
        coefficient_count: int,
        degree: int,
        offset: float,
    ) -> Self:
        return cls([_fit_scale(patches, each, seed, coefficient_count, degree, offset) for each in windows])

    @property
    def filters(self) -> FloatArray:
        return np.concatenate([scale.filters for scale in self.scales])

    def add_component_nodes(self, builder: GraphBuilder, responses: str) -> str:
        """Evaluate the polynomials at all positions at once, which is cheaper than the kernel values."""
        grid_shape = ROW_COUNT // ROW_STRIDE, COLUMN_COUNT
        position_count = math.prod(grid_shape)
        tensors = np.array([scale.expand_polynomials() for scale in self.scales])
        coefficients = builder.add_node("Reshape", responses, [SCALE_COUNT, -1, position_count])
        extended = builder.add_node("Concat", coefficients, np.ones((SCALE_COUNT, 1, position_count)), axis=1)
        values = builder.add_node("MatMul", tensors, extended)
        for _ in range(self.scales[0].kernel.degree - 1):
            values = builder.add_node("Reshape", values, [SCALE_COUNT, -1, tensors.shape[-1], position_count])
            values = builder.add_node("Mul", values, builder.add_node("Unsqueeze", extended, [1]))
            values = builder.add_node("MatMul", np.ones(tensors.shape[-1]), values)
        return builder.add_node("Reshape", values, [1, COMPONENT_COUNT, *grid_shape])

    def transform_patches(self, patches: FloatArray) -> FloatArray:
        return np.hstack([scale.transform_patches(patches) for scale in self.scales])


def _fit_scale(
    patches: FloatArray, window: FloatArray, seed: int, coefficient_count: int, degree: int, offset: float
) -> _Scale:
    filters = (window @ fit_pca(patches @ window, max_components=coefficient_count).axes).T
    coefficients = patches @ filters.T
    rms_length = np.sqrt(np.vecdot(coefficients, coefficients).mean())  # gives `offset` a fixed scale
    coefficients /= rms_length
    landmark_count = LANDMARKS_PER_DIMENSION * math.comb(len(filters) + degree, degree)
    kernel = PolynomialKernel(generate_gaussian_landmarks(coefficients, landmark_count, seed), degree, offset)
    projection = fit_kernel_pca(coefficients, kernel, COMPONENTS_PER_SCALE)
    return _Scale(filters / rms_length, kernel, unmix_components(projection, kernel(coefficients), seed))
