"""A recipe composed of a picture, a subspace, the b-bit quantiser, a distance and an optional SVM."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from device.recognition.arrays import FloatArray
from device.recognition.baselines.matcher import SubspaceMatcher, SubspaceSettings
from device.recognition.baselines.pictures import Picture
from device.recognition.baselines.quantiser import Quantiser
from device.recognition.dataset import Dataset
from device.recognition.model import ComponentSpec
from trainer.calibration.safety_margin import SafetyMargin
from trainer.classifiers.distances import Distance
from trainer.classifiers.person_svm import PersonSvm
from trainer.recipes.recipe import BitCount, Recipe
from trainer.samples import LabelledSamples
from trainer.subspaces.steps import Subspace, export_subspace, project_images

type Contribution = Annotated[float, Meta(gt=0, le=1)]  # the fraction of the variance that PCA keeps
type Cost = Annotated[float, Meta(ge=1e-3, le=1e3)]  # the SVM's C


class Composed(Recipe, frozen=True, kw_only=True):
    """A subclass sets `preprocessor` to a component kind, and overrides the methods in which it differs.

    The names `picture`, `subspace`, `metric` and `svm` are released: see docs/recipes.md.
    """

    preprocessor: ClassVar[str]
    # Set by hand with iitd-ear-cropped and mmu1 in view (docs/papers.md); no derivation is recorded.
    # tail_offset is in the matcher's raw unit, the natural logarithm of the distance.
    safety_margin: ClassVar[SafetyMargin] = SafetyMargin(tail_stretch=4.0, tail_offset=1.0)

    bits: BitCount = 8

    def picture(self, training: LabelledSamples) -> Picture:
        """Return the kind and size of the array to which each sample is converted."""
        raise NotImplementedError

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        """Fit the steps that project `pictures` to features. The quantiser assumes that their mean is 0."""
        raise NotImplementedError

    def metric(self) -> Distance:
        """Return the distance by which a probe is compared with a template."""
        return Distance()

    def svm(self) -> PersonSvm | None:
        """Return the SVM that selects the candidate, or None to select the nearest neighbour."""
        return None

    def fit_preprocessor(self, dataset: Dataset, seed: int) -> ComponentSpec:
        return ComponentSpec(self.preprocessor)

    def fit_matcher(self, training: LabelledSamples, seed: int) -> ComponentSpec:
        picture, distance, svm = self.picture(training), self.metric(), self.svm()
        pictures = np.array([picture.convert_sample(sample) for sample in training.samples])
        subspace = self.subspace(pictures, seed)
        features = project_images(subspace, pictures)
        settings = SubspaceSettings(
            picture,
            self.bits,
            feature_stds=Quantiser.from_features(features, self.bits).feature_stds.tolist(),
            distance_scales=distance.fit_scales(features, training.labels).tolist(),
            minkowski_order=distance.order,
        )
        graphs = {"project": export_subspace(subspace, pictures)}
        if svm and (fitted := svm.fit_classifier(SubspaceMatcher(_build_spec(settings, graphs)), training)):
            graphs["svm"] = fitted.graph
            settings = replace(
                settings, class_by_digest=fitted.class_by_digest, min_distance_ratio=svm.min_distance_ratio
            )
        return _build_spec(settings, graphs)


def _build_spec(settings: SubspaceSettings, graphs: dict[str, bytes]) -> ComponentSpec:
    return ComponentSpec("subspace", msgspec.to_builtins(settings), graphs)
