"""The ear recipes for a door."""

from pathlib import Path
from typing import ClassVar

from device.domain.modality import Modality
from device.recognition.acquisition import acquire_sample
from device.recognition.calibration import CalibrationCurve
from device.recognition.components import build_preprocessor
from device.recognition.dataset import Dataset
from device.recognition.ear.score_normalisation import FOREIGN_SHIFT
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample
from trainer.calibration.safety_margin import SafetyMargin
from trainer.ear.backbone import Backbone
from trainer.ear.matcher import fit_matcher
from trainer.recipes.recipe import BitCount, Cascade, CrossFittedRecipe
from trainer.samples import LabelledSamples
from trainer.synthetic.auricle.examples import render_examples

FIRST_GENERATED_SEED = 10**6  # the networks are trained on lower ones
GENERATED_PREFIX = "generated/"  # no dataset's name has a slash
NO_BACKBONE = "none"


class TwoDPcaIsd(CrossFittedRecipe, frozen=True):
    """2D-PCA of an aligned ear and Hamming distance, then registration, microtexture and a pair SVM."""

    name: ClassVar[str] = "2dpca-isd"
    modality: ClassVar[Modality] = Modality.EAR
    # As many candidates as leave an impostor's decision faster than a ResNet-18.
    cascade: ClassVar[Cascade] = Cascade(reject_threshold=0.5, accept_margin=1.0, max_svm_candidates=10)
    # A few people often include no similar pair, so their non-mated tail is too short. The caps were set
    # on the tuning people. They are stricter near a score of 3, a household's threshold, because a similar
    # impostor matches all of a person's templates at once.
    safety_margin: ClassVar[SafetyMargin] = SafetyMargin(
        tail_scale_count=120,
        score_cap=CalibrationCurve(raw=(0.0, 2.5, 5.2, 5.9, 6.7), scores=(0, 2, 3, 5, 6)),
        distance_cap=CalibrationCurve(raw=(-2.0, -1.9, 0.74, 0.78, 0.8), scores=(0, 2, 4, 6, 7)),
    )

    bits: BitCount = 4

    def fit_preprocessor(self, dataset: Dataset, seed: int) -> ComponentSpec:
        self._load_backbone()  # an invalid backbone must fail before the images are read
        return ComponentSpec("ear")

    def fit_matcher(self, training: LabelledSamples, seed: int) -> ComponentSpec:
        has_generated = any(name.startswith(GENERATED_PREFIX) for name in training.names)
        return fit_matcher(training, self._load_backbone(), self.bits, FOREIGN_SHIFT * has_generated, seed)

    def generate_samples(self, person_count: int) -> LabelledSamples:
        generated, preprocessor = LabelledSamples([], [], []), build_preprocessor(ComponentSpec("ear"))
        for seed in range(FIRST_GENERATED_SEED, FIRST_GENERATED_SEED + person_count):
            for shot, image in enumerate(render_examples(seed).images[:-1]):
                if isinstance(sample := acquire_sample(preprocessor, image), Sample):
                    generated.samples.append(sample)
                    generated.names.append(f"{GENERATED_PREFIX}{seed}")
                    generated.paths.append(Path(f"{GENERATED_PREFIX}{seed}/{shot}"))
        return generated

    def _load_backbone(self) -> Backbone | None:
        return None


class EarMaps(TwoDPcaIsd, frozen=True):
    """As 2dpca-isd, with a pretrained ResNet's feature map too."""

    name: ClassVar[str] = "ear-maps"
    cascade: ClassVar[Cascade] = TwoDPcaIsd.cascade._replace(max_svm_candidates=8)  # the ResNet takes time

    backbone: str = "timm/resnet18.a1_in1k"  # a directory, a Hugging Face repository, or NO_BACKBONE

    def _load_backbone(self) -> Backbone | None:
        return None if self.backbone == NO_BACKBONE else Backbone(self.backbone)
