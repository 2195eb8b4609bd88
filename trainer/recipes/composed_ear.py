"""What the baseline ear recipes share: the choice between a cropped image and the detector's crop."""

from device.domain.modality import Modality
from device.recognition.dataset import Dataset
from device.recognition.model import ComponentSpec
from trainer.calibration.safety_margin import SafetyMargin
from trainer.recipes.composed import Composed

# Among aligned ears a few pairs of people are far more similar than the rest, and the calibration people
# often include no such pair. In decades of FMR; set by hand with iitd-ear in view.
DETECTED_SAFETY_MARGIN = Composed.safety_margin._replace(camera_margin=3.0)


class ComposedEar(Composed, frozen=True, kw_only=True):
    modality = Modality.EAR
    preprocessor = "cropped-ear"

    detect: bool = False  # True finds and aligns the ear as the default recipe does

    @property
    def safety_margin(self) -> SafetyMargin:  # type: ignore[override]  # it is only read from instances
        return DETECTED_SAFETY_MARGIN if self.detect else Composed.safety_margin

    def fit_preprocessor(self, dataset: Dataset, seed: int) -> ComponentSpec:
        return ComponentSpec("ear" if self.detect else self.preprocessor)
