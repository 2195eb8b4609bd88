"""The linear subspaces: PCA, 2D-PCA, ICA and standardisation."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from device.domain.errors import DatasetError
from device.recognition.arrays import FloatArray
from trainer.subspaces.steps import Linear, Transformer

if TYPE_CHECKING:
    from sklearn.decomposition import FastICA

MIN_RELATIVE_EIGENVALUE = 1e-7  # of the largest; a smaller one is below float32's precision


def fit_pca(images: FloatArray, contribution: float = 1.0, max_components: int | None = None) -> Linear:
    """Keep the fewest principal axes that explain `contribution` of the variance, up to `max_components`."""
    rows = images.reshape(len(images), -1).astype(float)
    mean = rows.mean(axis=0)
    rows -= mean
    # With fewer images than pixels the Gram matrix is the smaller one. scikit-learn's PCA has no solver
    # for it, and its full SVD is slower.
    is_wide = len(rows) < len(mean)
    variances, vectors = compute_eigenpairs(rows @ rows.T if is_wide else rows.T @ rows)
    component_count = np.searchsorted(np.cumsum(variances) / variances.sum(), contribution) + 1
    variances = variances[:component_count][:max_components]
    vectors = vectors[:, : len(variances)]
    return Linear(mean, rows.T @ vectors / np.sqrt(variances) if is_wide else vectors)


def fit_2dpca(images: FloatArray, d: int) -> Linear:
    """Keep the top `d` eigenvectors of the image scatter matrix (Yang, Zhang, Frangi and Yang, 2004)."""
    mean = images.mean(axis=0)
    pixel_rows = (images - mean).reshape(-1, images.shape[-1])
    _, vectors = compute_eigenpairs((pixel_rows.T @ pixel_rows).astype(float))
    return Linear(mean, vectors[:, :d])


def fit_ica(images: FloatArray, contribution: float, seed: int) -> Linear:
    """Unmix the whitened principal components that explain `contribution` of the variance."""
    return unmix_components(fit_pca(images, contribution), images, seed)


def unmix_components(pca: Linear, inputs: FloatArray, seed: int) -> Linear:
    """Return `pca`, whitened and rotated such that its components of `inputs` are independent."""
    features = pca(inputs)
    stds = features.std(axis=0)
    return Linear(pca.mean, pca.axes / stds @ fit_ica_rotation(features / stds, seed).components_.T)


def fit_ica_rotation(whitened: FloatArray, seed: int) -> "FastICA":
    """Fit the rotation that makes the columns of `whitened` most independent."""
    from sklearn.decomposition import FastICA  # slow to import
    from sklearn.exceptions import ConvergenceWarning

    # FastICA does not converge on nearly Gaussian features, for which every rotation is equally good.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(whiten=False, random_state=seed).fit(whitened)


def fit_standard_scaler(features: FloatArray) -> Transformer:
    """Scale each column of `features` to zero mean and unit variance."""
    from sklearn.preprocessing import StandardScaler  # slow to import

    scaler = StandardScaler().fit(features)
    _check_variance(scaler.var_.min())
    return Transformer(scaler)


def compute_eigenpairs(symmetric_matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the significant eigenvalues, largest first, and their eigenvectors with deterministic signs."""
    values, vectors = np.linalg.eigh(symmetric_matrix)
    _check_variance(values[-1])
    indices = np.flatnonzero(values > MIN_RELATIVE_EIGENVALUE * values[-1])[::-1]
    vectors = vectors[:, indices]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), range(len(indices))])
    return values[indices], vectors * signs


def _check_variance(variance: float) -> None:
    if not variance > 0:
        raise DatasetError(f"the training images are identical (variance {variance:g}): no subspace to fit")
