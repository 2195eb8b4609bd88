"""Kernel PCA with a polynomial kernel, computed as PCA of a Nystroem feature map.

It is exact if every training image is a landmark. With a fixed number of landmarks, its cost is linear in
the number of images.
"""

from dataclasses import dataclass

import numpy as np

from device.recognition.arrays import FloatArray
from trainer.graphs import GraphBuilder
from trainer.subspaces.linear import compute_eigenpairs, fit_pca
from trainer.subspaces.steps import Linear, Shape


@dataclass(frozen=True)
class PolynomialKernel:
    """(x.y + offset)**degree, of the flattened input x with each landmark y."""

    landmarks: FloatArray
    degree: int
    offset: float

    def __call__(self, values: FloatArray) -> FloatArray:
        return np.asarray((values.reshape(len(values), -1) @ self.landmarks.T + self.offset) ** self.degree)

    def export_graph(self, input_shape: Shape) -> bytes:
        # Hand-written: Nystroem has no converter, and KernelPCA's graph would embed every training image.
        builder = GraphBuilder()
        values = builder.add_node("Flatten", builder.add_input("pictures", [None, *input_shape]))
        values = builder.add_node("Gemm", values, self.landmarks, [float(self.offset)], transB=1)
        return builder.serialise_graph(builder.add_node("Pow", values, float(self.degree)))


def fit_kernel_pca(images: FloatArray, kernel: PolynomialKernel, max_components: int) -> Linear:
    """Return the map from `kernel`'s values to the principal components of `images` in its feature space."""
    eigenvalues, eigenvectors = compute_eigenpairs(kernel(kernel.landmarks))
    nystroem_map = eigenvectors / np.sqrt(eigenvalues)
    kernel_values = kernel(images)
    pca = fit_pca(kernel_values @ nystroem_map, max_components=max_components)
    return Linear(kernel_values.mean(axis=0), nystroem_map @ pca.axes)


def select_training_landmarks(images: FloatArray, landmark_count: int, seed: int) -> FloatArray:
    """Return up to `landmark_count` random `images`. A graph that embeds them contains biometric samples."""
    indices = np.sort(np.random.default_rng(seed).permutation(len(images))[:landmark_count])
    return images[indices].reshape(len(indices), -1).astype(float)


def generate_gaussian_landmarks(images: FloatArray, landmark_count: int, seed: int) -> FloatArray:
    """Sample the Gaussian with the mean and covariance of `images`, which reveals only those statistics."""
    rows = images.reshape(len(images), -1)
    mean = rows.mean(axis=0)
    weights = np.random.default_rng(seed).standard_normal((landmark_count, len(rows)), np.float32)
    return np.asarray(mean + weights @ (rows - mean) / np.sqrt(len(rows)), float)
