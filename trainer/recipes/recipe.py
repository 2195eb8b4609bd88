"""The interface of a recipe. A recipe's fields are its parameters, settable with `--set name=value`."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, NamedTuple, Self

import msgspec
from msgspec import Meta, Struct

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.dataset import Dataset
from device.recognition.model import ComponentSpec
from trainer.calibration.safety_margin import SafetyMargin
from trainer.samples import LabelledSamples

BitCount = Annotated[int, Meta(ge=1, le=8)]


class Cascade(NamedTuple):
    """The limits within which the distance stage passes a comparison to the SVM. See `Calibration`.

    The defaults were set by hand; each recipe with a pair SVM has its own values.
    """

    reject_threshold: float = 2.0
    accept_margin: float | None = 2.0
    max_svm_candidates: int = 5
    svm_score_range: float | None = None


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One choice of preprocessing, subspace, quantisation and classifier.

    `trainer recipes` shows the first line of a subclass's docstring.
    """

    name: ClassVar[str]
    modality: ClassVar[Modality]
    cascade: ClassVar[Cascade | None] = None  # None: there is no pair SVM
    safety_margin: ClassVar[SafetyMargin]

    def fit_preprocessor(self, dataset: Dataset, seed: int) -> ComponentSpec:
        """Return the preprocessor, with any learned detector fitted on `dataset`."""
        raise NotImplementedError

    def fit_matcher(self, training: LabelledSamples, seed: int) -> ComponentSpec:
        """Fit the subspace and classifier, and check their graphs with `trainer.graphs.check_agreement`."""
        raise NotImplementedError

    def list_warnings(self, matcher: ComponentSpec) -> list[str]:
        """Return a sentence for each parameter that the training data left without effect in `matcher`."""
        return []

    def replace_parameters(self, parameters: Mapping[str, object]) -> Self:
        """Return a validated copy with `parameters` replaced. Values may be strings."""
        current = msgspec.structs.asdict(self)
        try:
            return msgspec.convert(current | dict(parameters), type(self), strict=False)
        except msgspec.ValidationError as error:
            raise EarisError(f"{self.name}: {error}; its parameters are {', '.join(current)}") from error


class CrossFittedRecipe(Recipe, frozen=True):
    """A recipe whose default split is `trainer.splits.CrossFitSplit`, and that can pad a small dataset."""

    def generate_samples(self, person_count: int) -> LabelledSamples:
        """Return samples of `person_count` synthetic people."""
        raise NotImplementedError
