"""Tang and Feng's ear recognition by PCA and 2D-PCA."""

from typing import Annotated, Literal

from msgspec import Meta

from device.recognition.arrays import FloatArray
from device.recognition.baselines.pictures import Picture, SidePixels
from trainer.classifiers.distances import Distance
from trainer.recipes.composed import Contribution
from trainer.recipes.composed_ear import ComposedEar
from trainer.samples import LabelledSamples
from trainer.subspaces.linear import fit_2dpca, fit_pca
from trainer.subspaces.steps import Subspace


class NearestEar(ComposedEar, frozen=True, kw_only=True):
    rows: SidePixels = 62
    columns: SidePixels = 40
    distance: Literal["euclidean", "minkowski", "mahalanobis"] = "euclidean"
    order: Annotated[float, Meta(ge=1, le=16)] = 1.0  # of the Minkowski distance

    def picture(self, training: LabelledSamples) -> Picture:
        return Picture("ear", self.rows, self.columns)

    def metric(self) -> Distance:
        if self.distance == "mahalanobis":
            # For uncorrelated features, this equals the standardised Euclidean distance.
            return Distance(scaling="total")
        return Distance(self.order if self.distance == "minkowski" else 2)


class PcaNn(NearestEar, frozen=True, kw_only=True):
    """PCA of the pixels, then the nearest neighbour."""

    name = "pca-nn"

    contribution: Contribution = 0.9

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        return [fit_pca(pictures, self.contribution)]


class TwoDPcaNn(NearestEar, frozen=True, kw_only=True):
    """2D-PCA of the pixels, then the nearest neighbour."""

    name = "2dpca-nn"

    d: Annotated[int, Meta(ge=1)] = 5

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        projection = fit_2dpca(pictures, self.d)
        if self.distance == "mahalanobis":
            # 2D-PCA's features are correlated between rows, so PCA decorrelates them.
            return [projection, fit_pca(projection(pictures))]
        return [projection]
