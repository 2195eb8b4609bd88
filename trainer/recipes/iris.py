"""The iris recipes for a door, which differ only in the subspace of the patches."""

from typing import Annotated, ClassVar

from msgspec import Meta

from device.domain.modality import Modality
from device.recognition.arrays import FloatArray
from device.recognition.calibration import CalibrationCurve
from device.recognition.dataset import Dataset
from device.recognition.iris.matcher import IrisMatcher
from device.recognition.model import ComponentSpec
from trainer.calibration.safety_margin import SafetyMargin
from trainer.iris.pair_svm import fit_pair_svm
from trainer.iris.patch_ica import IcaSubspace
from trainer.iris.patch_kpca import KpcaSubspace
from trainer.iris.projection import COMPONENTS_PER_SCALE, SCALE_COUNT, PatchSubspace, fit_projection
from trainer.recipes.recipe import BitCount, Cascade, Recipe
from trainer.samples import LabelledSamples

PatchRadius = Annotated[int, Meta(ge=2, le=12)]

# Scores are in decades of FMR. These values were set by hand, and benchmarks/iris_accuracy.py measures
# the resulting error rates on cameras that a model was not fitted on.
CAMERA_MARGIN = 0.7  # a factor of 5, as some cameras have a higher FMR than the calibrated one
MIN_MEASURED_SCORE = 1.5  # a calibration that is measured to a lower score adds the shortfall as margin
# In any gallery the best non-mated score is about 4 below the default threshold, and needs no SVM.
SVM_SCORE_RANGE = 3.7
# The SVM's features are compressed near 0, where a few people's non-mated comparisons all lie, so their
# extrapolated tail can be several times too short. On the tuning people, FMR is 1e-4 at an output of 4 to 8,
# and 1e-5 at 6 to 11. The starter's curve is stricter than this cap at every threshold.
SVM_SCORE_CAP = CalibrationCurve(raw=(-4.0, 8.0, 14.0), scores=(0, 4, 6))


class PatchRecipe(Recipe, frozen=True, kw_only=True):
    modality: ClassVar[Modality] = Modality.IRIS
    cascade: ClassVar[Cascade] = Cascade(
        reject_threshold=1.0, accept_margin=1.5, max_svm_candidates=2, svm_score_range=SVM_SCORE_RANGE
    )
    safety_margin: ClassVar[SafetyMargin] = SafetyMargin(
        camera_margin=CAMERA_MARGIN, min_measured_score=MIN_MEASURED_SCORE, score_cap=SVM_SCORE_CAP
    )

    bits: BitCount = 1
    radial_reach: PatchRadius = 4  # pixels on each side of a patch's centre
    angular_reach: PatchRadius = 6

    def fit_subspace(self, patches: FloatArray, windows: list[FloatArray], seed: int) -> PatchSubspace:
        """Fit the components of `patches` under each scale's window matrix."""
        raise NotImplementedError

    def fit_preprocessor(self, dataset: Dataset, seed: int) -> ComponentSpec:
        return ComponentSpec("iris")

    def fit_matcher(self, training: LabelledSamples, seed: int) -> ComponentSpec:
        patch_shape = (2 * self.radial_reach + 1, 2 * self.angular_reach + 1)
        graphs = {"projection": fit_projection(training.samples, patch_shape, self.fit_subspace, seed)}
        spec = ComponentSpec("iris-scales", {"bits": self.bits, "scales": SCALE_COUNT}, graphs)
        svm = fit_pair_svm(IrisMatcher(spec), training, seed)
        return ComponentSpec(spec.kind, spec.settings, graphs | {"svm": svm})


class PatchIca(PatchRecipe, frozen=True, kw_only=True):
    """ICA of normalised iris patches, Hamming distance, then a pair SVM on sector alignment."""

    name: ClassVar[str] = "patch-ica"

    def fit_subspace(self, patches: FloatArray, windows: list[FloatArray], seed: int) -> PatchSubspace:
        return IcaSubspace.from_patches(patches, windows, seed)


class PatchKpca(PatchRecipe, frozen=True, kw_only=True):
    """Polynomial kernel PCA of normalised iris patches, Hamming distance, then the same pair SVM."""

    name: ClassVar[str] = "patch-kpca"

    q: Annotated[int, Meta(ge=1, le=3)] = 2
    # Set on the tuning people. At about 1 or less a quadratic component, which is far less repeatable,
    # displaces a nearly linear one.
    c: Annotated[float, Meta(ge=0, le=10)] = 2.0
    coefficients: Annotated[int, Meta(ge=COMPONENTS_PER_SCALE, le=16)] = 8  # the kernel's input, per scale

    def fit_subspace(self, patches: FloatArray, windows: list[FloatArray], seed: int) -> PatchSubspace:
        return KpcaSubspace.from_patches(
            patches, windows, seed, coefficient_count=self.coefficients, degree=self.q, offset=self.c
        )
