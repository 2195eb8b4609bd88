"""The interfaces of a recogniser's preprocessor and matcher, and the kinds that a model may name."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from device.domain.errors import ModelError
from device.recognition.arrays import BoolArray, FloatArray, GreyImage, IndexArray, PointArray, TemplateArray
from device.recognition.model import ComponentSpec
from device.recognition.observation import Observation, SampleObservation
from device.recognition.sample import Sample

# The keys are stored in models. Each class is built from a ComponentSpec, and imported on first use.
PREPROCESSORS = {
    "iris": "device.recognition.iris.preprocessor:IrisPreprocessor",
    "ear": "device.recognition.ear.preprocessor:EarPreprocessor",
    "cropped-ear": "device.recognition.baselines.cropped_ear:CroppedEarPreprocessor",
    "hough-iris": "device.recognition.baselines.hough_iris:HoughIrisPreprocessor",
}
MATCHERS = {
    "iris-patches": "device.recognition.iris.matcher:IrisMatcher",
    "iris-scales": "device.recognition.iris.matcher:IrisMatcher",
    "ear-texture": "device.recognition.ear.matcher:EarMatcher",
    "ear-maps": "device.recognition.ear.format_1.matcher:Format1Matcher",
    "subspace": "device.recognition.baselines.matcher:SubspaceMatcher",
    "compound": "device.recognition.baselines.compound:CompoundMatcher",
}


class FrameGeometry(Protocol):
    """What the `pattern_guard` needs of a modality, such as the mapping from a sample to the frame."""

    # Factors of the guard's margins, which suit the iris.
    subtraction_margin_scale: float
    unlocated_margin_scale: float

    def has_position(self, sample: Sample) -> bool:
        """Return whether the sample's `camera_outlines` define the mapping. An earlier release's may not."""

    def filter_bands(self, pixels: GreyImage) -> list[FloatArray]:
        """Return the detail in which a pattern would raise the score, and that unrelated samples lack."""

    def compute_frame_points(self, sample: Sample) -> PointArray:
        """Return the position in the frame of each of the sample's pixels."""

    def find_sample_points(self, sample: Sample, frame_points: PointArray) -> PointArray:
        """Return the position in the sample of each of `frame_points`, which may be outside it."""


class Preprocessor(ABC):
    geometry: FrameGeometry | None = None  # enables the `pattern_guard`

    @abstractmethod
    def extract_samples(self, frame: GreyImage) -> list[Sample]:
        """Detect, check quality and normalise. Return one sample or more, or raise `SampleQualityError`."""

    def detect_observations(self, frame: GreyImage) -> list[Observation]:
        """As `extract_samples`, for tracking. By default an observation cannot be followed."""
        return [SampleObservation(sample) for sample in self.extract_samples(frame)]

    def preprocess_frame(self, frame: GreyImage) -> Sample:
        """Return the first sample."""
        return self.extract_samples(frame)[0]

    def run_graphs(self, image: GreyImage) -> list[FloatArray]:
        """For the self-test: run every graph, although `image` shows nothing, and return the outputs."""
        return []


class Preselector(Protocol):
    """A coarse index over a gallery's rows, which saves a large gallery most full comparisons."""

    def set_template(self, row: int, template: bytes) -> None: ...

    def select_rows(self, probe: Any, is_occupied: BoolArray) -> IndexArray:
        """Return the occupied rows to compare in full."""


class Matcher[Features](ABC):
    """Extracts and compares features. A higher raw output is more similar; -inf is no comparison."""

    template_bytes: int
    # The score at which two image files that an operator assigns to one person are enrolled together.
    # It is far below the decision threshold, because dissimilar references cover the most conditions.
    # The default is an FMR of 0.1, since the baseline recipes separate people poorly.
    file_enrolment_threshold = 1.0
    is_svm_slow = False  # if so, a search stops at a first candidate that the SVM clearly accepts

    @abstractmethod
    def extract_features(self, sample: Sample) -> Features:
        """Project a sample into the model's subspace."""

    @abstractmethod
    def encode_template(self, features: Features, /) -> bytes:
        """Quantise and bit-pack features."""

    def apply_cohort_normalisation(
        self, probe: Features, templates: TemplateArray, names: Sequence[str]
    ) -> Features:
        """Return the probe, penalised if its non-mated scores are higher than those seen in training."""
        return probe

    @abstractmethod
    def compute_similarity(self, probe: Features, templates: TemplateArray) -> FloatArray:
        """Stage 1: return the raw similarity of the probe to each template."""

    def compute_svm_scores(
        self, probe: Features, templates: TemplateArray, names: Sequence[str]
    ) -> FloatArray:
        """Stage 2: return the pair SVM's raw output for each template, whose owners are `names`."""
        raise ModelError("the model's calibration has an SVM curve, but its matcher has no pair SVM")

    def compute_person_margins(
        self, probe: Features, templates: TemplateArray, names: Sequence[str], similarity: FloatArray
    ) -> FloatArray | None:
        """Return a per-person SVM's margin for each template's owner (NaN if unknown), or None to abstain.

        The margins only select the candidate, whose stage 1 `similarity` must still reach the threshold.
        """
        return None

    def create_preselector(self) -> Preselector | None:
        return None

    def run_graphs(self, sample: Sample) -> list[FloatArray]:
        """For the self-test: run each graph that comparing `sample` with itself may not reach."""
        return []


def stack_templates(templates: Sequence[bytes]) -> TemplateArray:
    return np.frombuffer(b"".join(templates), np.uint8).reshape(len(templates), -1)


def build_preprocessor(spec: ComponentSpec) -> Preprocessor:
    preprocessor: Preprocessor = _build_component(spec, PREPROCESSORS)
    return preprocessor


def build_matcher(spec: ComponentSpec) -> Matcher[Any]:
    matcher: Matcher[Any] = _build_component(spec, MATCHERS)
    return matcher


def _build_component(spec: ComponentSpec, class_paths: dict[str, str]) -> Any:
    if spec.kind not in class_paths:
        raise ModelError(f"component kind {spec.kind!r} is unknown to this release; upgrade Earis")
    return pkgutil.resolve_name(class_paths[spec.kind])(spec)
