"""Wu's iris recognition by kernel PCA and a combined classifier, and that paper's PCA baseline."""

from typing import Annotated

from msgspec import Meta

from device.domain.modality import Modality
from device.recognition.arrays import FloatArray
from device.recognition.baselines.pictures import Picture
from trainer.classifiers.distances import Distance
from trainer.classifiers.person_svm import PersonSvm
from trainer.recipes.composed import Composed, Cost
from trainer.samples import LabelledSamples
from trainer.subspaces.kernel import (
    PolynomialKernel,
    fit_kernel_pca,
    generate_gaussian_landmarks,
    select_training_landmarks,
)
from trainer.subspaces.linear import fit_pca
from trainer.subspaces.steps import Subspace, UnitLength


class WholeStrip(Composed, frozen=True, kw_only=True):
    modality = Modality.IRIS
    preprocessor = "hough-iris"

    rows: Annotated[int, Meta(ge=4, le=32)] = 16
    columns: Annotated[int, Meta(ge=4, le=256)] = 64
    components: Annotated[int, Meta(ge=2)] = 100
    unit_length: bool = True

    def picture(self, training: LabelledSamples) -> Picture:
        return Picture("strip", self.rows, self.columns)

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        steps = self.fit_projection(pictures, seed)
        return [*steps, UnitLength()] if self.unit_length else steps

    def fit_projection(self, pictures: FloatArray, seed: int) -> Subspace:
        return [fit_pca(pictures, max_components=self.components)]

    def metric(self) -> Distance:
        return Distance(scaling="within_class")


class StripPcaSvm(WholeStrip, frozen=True, kw_only=True):
    """PCA of the whole strip, then an SVM."""

    name = "pca-svm"

    cost: Cost = 10.0

    def svm(self) -> PersonSvm:
        return PersonSvm(self.cost)


class KpcaDistance(WholeStrip, frozen=True, kw_only=True):
    """Polynomial kernel PCA of the whole strip, then a weighted Euclidean distance."""

    name = "kpca-distance"

    q: Annotated[int, Meta(ge=1, le=8)] = 2
    c: Annotated[float, Meta(ge=0, le=10)] = 1.0
    landmarks: Annotated[int, Meta(ge=2, le=5000)] = 1000
    exact: bool = False  # True embeds training strips in the model

    def fit_projection(self, pictures: FloatArray, seed: int) -> Subspace:
        create_landmarks = select_training_landmarks if self.exact else generate_gaussian_landmarks
        landmarks = create_landmarks(pictures, self.landmarks, seed)
        kernel = PolynomialKernel(landmarks, degree=self.q, offset=self.c)
        return [kernel, fit_kernel_pca(pictures, kernel, self.components)]


class KpcaSvm(KpcaDistance, frozen=True, kw_only=True):
    """Polynomial kernel PCA of the whole strip, then an SVM."""

    name = "kpca-svm"

    cost: Cost = 10.0

    def svm(self) -> PersonSvm:
        return PersonSvm(self.cost)


class KpcaIsd(KpcaSvm, frozen=True, kw_only=True):
    """Polynomial kernel PCA of the whole strip; a distance, then an SVM for ambiguous probes."""

    name = "kpca-isd"

    lead: Annotated[float, Meta(ge=1, le=100)] = 1.1

    def svm(self) -> PersonSvm:
        return PersonSvm(self.cost, min_distance_ratio=self.lead)
