"""Comparing ears: a Hamming distance on the structure, then registration, microtexture and a pair SVM."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from device.recognition.arrays import FloatArray, GreyImage, TemplateArray
from device.recognition.components import Matcher
from device.recognition.ear import score_normalisation as normalisation
from device.recognition.ear import texture_code
from device.recognition.ear.geometry import SAMPLE_WINDOW
from device.recognition.ear.illumination import normalise_illumination
from device.recognition.ear.network_layout import DESCRIPTOR_WINDOW
from device.recognition.ear.probe import EarProbe
from device.recognition.ear.regions import CELL_COLUMNS, CELL_INDICES, CELL_ROWS, normalise_vectors
from device.recognition.ear.registration import estimate_flows, gather_shifted_descriptors
from device.recognition.ear.structure import (
    Structure,
    StructureCodec,
    compute_hamming_similarity,
    decode_cells,
    encode_cells,
)
from device.recognition.graph import Graph, load_graph
from device.recognition.model import ComponentSpec
from device.recognition.networks import prepare_input
from device.recognition.sample import Sample

DESCRIPTOR_COMPONENT_COUNT, DESCRIPTOR_BITS = 16, 2
MAX_STRUCTURE_BITS = 7  # keeps a template under 8 kB

_DESCRIPTOR_BYTES = len(CELL_INDICES) * DESCRIPTOR_COMPONENT_COUNT * DESCRIPTOR_BITS // 8
_SVM_CHUNK_SIZE = 48  # templates; each takes 0.2 MB
_PADDING_ROWS = (DESCRIPTOR_WINDOW.row_count - SAMPLE_WINDOW.row_count) // 2


class EarSettings(Struct, frozen=True, forbid_unknown_fields=True):
    bits: Annotated[int, Meta(ge=1, le=8)]
    typical_novelty: Annotated[float, Meta(gt=0)]  # the raw novelty above which a domain shift is assumed
    min_shift: Annotated[float, Meta(ge=0, le=normalisation.MAX_SHIFT)]  # 0 if fitted on the door's camera


class EarMatcher(Matcher[EarProbe]):
    """A template is the codes of the structure, the descriptors and the microtexture."""

    file_enrolment_threshold = 1.5  # an FMR of about 0.03; set by hand
    is_svm_slow = True

    def __init__(self, spec: ComponentSpec) -> None:
        self._spec, self._settings = spec, spec.parse_settings(EarSettings)
        self._descriptor_graph = load_graph(spec, "describe")
        self._projection_graph = load_graph(spec, "project")
        self._codec = StructureCodec(min(self._settings.bits, MAX_STRUCTURE_BITS))
        self.template_bytes = self._codec.code_bytes + _DESCRIPTOR_BYTES + texture_code.CODE_BYTES

    @cached_property
    def _svm_graph(self) -> Graph:
        """Loaded on first use, because the trainer needs a matcher to fit this graph."""
        return load_graph(self._spec, "svm")

    def extract_features(self, sample: Sample) -> EarProbe:
        if sample.pixels.shape != SAMPLE_WINDOW[:2]:  # the self-test's
            sample = Sample(cv2.resize(sample.pixels, SAMPLE_WINDOW.size), np.ones(SAMPLE_WINDOW[:2], bool))
        inputs = compute_projection_inputs(self._descriptor_graph, sample.pixels)
        descriptors, novelty, view, feature_map = self._projection_graph(*inputs)
        relative_novelty = novelty.item() / self._settings.typical_novelty
        structure = Structure(feature_map, normalise_vectors(view), relative_novelty)
        # A model that is foreign to every camera cannot rely on the novelty to show it.
        min_shift = normalisation.UNMEASURED_SHIFT if self._settings.min_shift else 0.0
        return EarProbe(sample, structure, descriptors, min_shift)

    def encode_template(self, probe: EarProbe) -> bytes:
        return (
            self._codec.encode_structure(probe.structure)
            + encode_cells(probe.descriptors[2 * CELL_ROWS, 2 * CELL_COLUMNS], DESCRIPTOR_BITS)
            + texture_code.encode_texture(probe.texture).tobytes()
        )

    def apply_cohort_normalisation(
        self, probe: EarProbe, templates: TemplateArray, names: Sequence[str]
    ) -> EarProbe:
        rows = list({name: row for row, name in enumerate(names)}.values())[: normalisation.MAX_COHORT_SIZE]
        probe = copy.copy(probe)
        if len(rows) < normalisation.MIN_COHORT_SIZE:  # the novelty alone can miss a change of camera
            probe.min_shift = normalisation.UNMEASURED_SHIFT
        else:
            similarities = compute_hamming_similarity(probe.structure, templates[rows])
            probe.cohort_shift = float(np.median(similarities))
            probe.min_shift = max(probe.cohort_shift, self._settings.min_shift)
        return probe

    def compute_similarity(self, probe: EarProbe, templates: TemplateArray) -> FloatArray:
        similarity = compute_hamming_similarity(probe.structure, templates)
        shifts = self._estimate_shifts(probe, templates)
        return normalisation.normalise_similarity(similarity, probe.cohort_shift, shifts)

    def compute_svm_scores(
        self, probe: EarProbe, templates: TemplateArray, names: Sequence[str]
    ) -> FloatArray:
        chunks = np.array_split(templates, math.ceil(len(templates) / _SVM_CHUNK_SIZE))
        return self._svm_graph(np.vstack([self.compute_pair_features(probe, chunk) for chunk in chunks]))[-1]

    def compute_pair_features(self, probe: EarProbe, templates: TemplateArray) -> FloatArray:
        """Return the SVM's input for each template: three scores of the structure, and the microtexture's."""
        region_scores = normalisation.normalise_region_scores(
            self._codec.compare_regions(probe.structure, templates),
            self._codec.compare_views(probe.structure, templates),
            self._estimate_shifts(probe, templates),
        )
        descriptors = decode_cells(
            templates[:, self._codec.code_bytes :], DESCRIPTOR_BITS, DESCRIPTOR_COMPONENT_COUNT
        )
        codes = templates[:, -texture_code.CODE_BYTES :].copy().view(np.uint64).reshape(len(templates), 2, -1)
        flows = estimate_flows(
            gather_shifted_descriptors(probe.descriptors),
            normalise_vectors(descriptors),
            texture_code.measure_coverage(codes),
        )
        texture_scores = list(map(partial(texture_code.correlate_textures, probe.texture), codes, flows))
        return np.column_stack([region_scores, texture_scores]).astype(np.float32)

    def run_graphs(self, sample: Sample) -> list[FloatArray]:
        """A NaN in the descriptors would only disable the microtexture, and so go unnoticed."""
        return [self.extract_features(sample).descriptors]

    def _estimate_shifts(self, probe: EarProbe, templates: TemplateArray) -> FloatArray:
        novelties = np.minimum(probe.structure.novelty, self._codec.decode_novelties(templates))
        return normalisation.estimate_shifts(probe.min_shift, novelties)


def compute_projection_inputs(descriptor_graph: Graph, pixels: GreyImage) -> tuple[FloatArray, FloatArray]:
    padded = cv2.copyMakeBorder(pixels, _PADDING_ROWS, _PADDING_ROWS, 0, 0, cv2.BORDER_REPLICATE)
    return normalise_illumination(pixels)[None, None], descriptor_graph(prepare_input(padded))[0]
