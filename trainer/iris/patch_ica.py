"""Independent components of iris patches."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.decomposition import PCA, FastICA

from device.recognition.arrays import FloatArray
from trainer.graphs import GraphBuilder
from trainer.iris.projection import COMPONENTS_PER_SCALE
from trainer.subspaces.linear import fit_ica_rotation


class _Scale(NamedTuple):
    window: FloatArray
    pca: PCA
    ica: FastICA

    @property
    def filters(self) -> FloatArray:
        """The window, the PCA and the ICA are linear, so their product is one filter bank.

        skl2onnx converts neither FastICA nor a convolution, and its PCA would need each patch in a row.
        """
        whitening = self.pca.components_ / np.sqrt(self.pca.explained_variance_)[:, None]
        return np.asarray(self.ica.components_ @ whitening @ self.window.T)

    def transform_patches(self, patches: FloatArray) -> FloatArray:
        # The filters do not subtract the PCA's mean, so it is added here.
        return np.asarray(self.ica.transform(self.pca.transform(patches @ self.window + self.pca.mean_)))


class IcaSubspace(NamedTuple):
    """A `PatchSubspace` whose filter responses are its components."""

    scales: list[_Scale]

    @classmethod
    def from_patches(cls, patches: FloatArray, windows: list[FloatArray], seed: int) -> Self:
        return cls([_fit_scale(patches, window, seed) for window in windows])

    @property
    def filters(self) -> FloatArray:
        return np.concatenate([scale.filters for scale in self.scales])

    def add_component_nodes(self, builder: GraphBuilder, responses: str) -> str:
        return responses

    def transform_patches(self, patches: FloatArray) -> FloatArray:
        return np.hstack([scale.transform_patches(patches) for scale in self.scales])


def _fit_scale(patches: FloatArray, window: FloatArray, seed: int) -> _Scale:
    windowed_patches = patches @ window
    pca = PCA(COMPONENTS_PER_SCALE, whiten=True, svd_solver="covariance_eigh").fit(windowed_patches)
    return _Scale(window, pca, fit_ica_rotation(pca.transform(windowed_patches), seed))
