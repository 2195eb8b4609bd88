"""The matcher of kind `ear-maps`, which compares only the structure."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.components import Matcher
from device.recognition.ear.format_1.score_normalisation import (
    MIN_COHORT_SIZE,
    compute_cohort_divisor,
    compute_novelty_divisor,
    compute_pair_divisors,
)
from device.recognition.ear.illumination import normalise_illumination
from device.recognition.ear.regions import normalise_vectors
from device.recognition.ear.structure import Structure, StructureCodec, compute_hamming_similarity
from device.recognition.graph import load_graph
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample

MAX_COHORT_TEMPLATES = 300


class Format1Settings(Struct, frozen=True, forbid_unknown_fields=True):
    bits: Annotated[int, Meta(ge=1, le=8)]
    typical_novelty: Annotated[float, Meta(gt=0)]  # the median raw novelty of people held out of the fit


class _Probe(NamedTuple):
    structure: Structure
    gallery_divisor: float = 1.0  # set by cohort normalisation


class Format1Matcher(Matcher[_Probe]):
    file_enrolment_threshold = 1.5  # an FMR of about 0.03; set by hand

    def __init__(self, spec: ComponentSpec) -> None:
        self._settings = spec.parse_settings(Format1Settings)
        self._projection_graph = load_graph(spec, "project")
        self._svm_graph = load_graph(spec, "svm")
        self._codec = StructureCodec(self._settings.bits)
        self.template_bytes = self._codec.code_bytes

    def extract_features(self, sample: Sample) -> _Probe:
        novelty, view, feature_map = self._projection_graph(normalise_illumination(sample.pixels)[None, None])
        relative_novelty = novelty.item() / self._settings.typical_novelty
        return _Probe(Structure(feature_map, normalise_vectors(view), relative_novelty))

    def encode_template(self, probe: _Probe) -> bytes:
        return self._codec.encode_structure(probe.structure)

    def apply_cohort_normalisation(
        self, probe: _Probe, templates: TemplateArray, names: Sequence[str]
    ) -> _Probe:
        stride = 1 + len(templates) // MAX_COHORT_TEMPLATES
        cohort, person_count = templates[::stride], len(set(names[::stride]))
        divisor = compute_novelty_divisor(probe.structure.novelty, self._codec.decode_novelties(cohort))
        if person_count >= MIN_COHORT_SIZE:
            similarities = compute_hamming_similarity(probe.structure, cohort)
            divisor = max(divisor, compute_cohort_divisor(similarities, person_count))
        return probe._replace(gallery_divisor=divisor)

    def compute_similarity(self, probe: _Probe, templates: TemplateArray) -> FloatArray:
        return self._normalise_scores(
            compute_hamming_similarity(probe.structure, templates), probe, templates
        )

    def compute_svm_scores(self, probe: _Probe, templates: TemplateArray, names: Sequence[str]) -> FloatArray:
        features = self._codec.compare_regions(probe.structure, templates)
        return self._normalise_scores(self._svm_graph(features.astype(np.float32))[0], probe, templates)

    def _normalise_scores(
        self, raw_scores: FloatArray, probe: _Probe, templates: TemplateArray
    ) -> FloatArray:
        structure, gallery_divisor = probe
        novelties = self._codec.decode_novelties(templates)
        view_cosines = self._codec.compare_views(structure, templates)
        return np.asarray(
            raw_scores / compute_pair_divisors(gallery_divisor, structure.novelty, novelties, view_cosines)
        )
