"""The baseline matcher: a subspace projection, a Minkowski distance and an optional per-person SVM."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct, field

from device.domain.errors import ModelError
from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.baselines.pictures import Picture
from device.recognition.baselines.quantiser import Quantiser
from device.recognition.components import Matcher
from device.recognition.graph import load_graph
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample

type PositiveFloat = Annotated[float, Meta(gt=0)]
type ClassIndex = Annotated[int, Meta(ge=0)]


class SubspaceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Each `field(name=)` is the key in the model's manifest, which is a file format."""

    picture: Picture
    bits: Annotated[int, Meta(ge=1, le=8)]
    feature_stds: list[PositiveFloat] = field(name="spread")  # set the quantiser's step sizes
    distance_scales: list[PositiveFloat] = field(name="units")  # divide each feature's difference
    minkowski_order: Annotated[float, Meta(ge=1)] = field(name="order")  # 2 is Euclidean
    # The SVM's class for each training template. The key is a digest, so the model holds no names, and a
    # person enrolled later under a training person's name does not inherit that class.
    class_by_digest: dict[str, ClassIndex] = field(name="classes", default_factory=dict)
    # A probe that passes the ratio test at this ratio skips the SVM. None: no probe skips it.
    min_distance_ratio: float | None = field(name="clear_lead", default=None)


class SubspaceMatcher(Matcher[FloatArray]):
    def __init__(self, spec: ComponentSpec) -> None:
        self._settings = settings = spec.parse_settings(SubspaceSettings)
        self._projection = load_graph(spec, "project")
        self._svm = load_graph(spec, "svm") if settings.class_by_digest else None
        self._distance_scales = np.array(settings.distance_scales, np.float32)
        self.quantiser = Quantiser(settings.bits, np.array(settings.feature_stds))
        self.template_bytes = self.quantiser.template_bytes

    def extract_features(self, sample: Sample) -> FloatArray:
        features = self._projection(self._settings.picture.convert_sample(sample)[None])[0].ravel()
        scale_count, std_count = len(self._distance_scales), len(self.quantiser.feature_stds)
        if not len(features) == scale_count == std_count:
            raise ModelError(
                f"the model's projection gives {len(features)} features, "
                f"but its settings have {scale_count} in units and {std_count} in spread"
            )
        return features

    def encode_template(self, features: FloatArray) -> bytes:
        return self.quantiser.encode_features(features)

    def compute_similarity(self, probe: FloatArray, templates: TemplateArray) -> FloatArray:
        """Return -log(distance), in which non-mated scores have the tail that calibration extrapolates."""
        differences = self.quantiser.decode_templates(templates)
        differences -= probe
        differences /= self._distance_scales
        order = self._settings.minkowski_order
        if order == 2:
            power_sums = np.vecdot(differences, differences)
        else:
            power_sums = (np.abs(differences) ** order).sum(axis=1)
        return np.asarray(-np.log(power_sums.astype(float) + 1e-30) / order)

    def compute_person_margins(
        self, probe: FloatArray, templates: TemplateArray, names: Sequence[str], similarity: FloatArray
    ) -> FloatArray | None:
        min_ratio = self._settings.min_distance_ratio
        if not self._svm or (min_ratio is not None and passes_ratio_test(similarity, names, min_ratio)):
            return None
        class_by_digest = self._settings.class_by_digest
        classes = np.array([class_by_digest.get(hash_template(row.tobytes()), -1) for row in templates])
        class_margins: FloatArray = self._svm(probe[None])[0][0]
        return np.where(classes >= 0, class_margins.take(classes, mode="clip"), np.nan)

    def run_graphs(self, sample: Sample) -> list[FloatArray]:
        features = self.extract_features(sample)
        return [features, *self._svm(features[None])] if self._svm else [features]


def passes_ratio_test(similarity: FloatArray, names: Sequence[str], min_distance_ratio: float) -> bool:
    """Return whether the second-nearest person is at least `min_distance_ratio` times as far as the first."""
    best_row, *other_rows = np.argsort(-similarity).tolist()
    second_best = next((similarity[row] for row in other_rows if names[row] != names[best_row]), -np.inf)
    return bool(similarity[best_row] >= second_best + np.log(min_distance_ratio))


def hash_template(template: bytes) -> str:
    return hashlib.blake2s(template, digest_size=8).hexdigest()
