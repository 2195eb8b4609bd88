"""Comparing irises: a masked Hamming distance, then a pair SVM on the sector alignment."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

import cv2
import numpy as np
from msgspec import Meta, Struct

from device.domain.errors import ModelError
from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.components import Matcher
from device.recognition.graph import Graph, load_graph
from device.recognition.iris import iris_code
from device.recognition.iris.enhancement import enhance_texture
from device.recognition.iris.hamming import compute_hamming_similarity
from device.recognition.iris.preselection import CoarseCodePreselector
from device.recognition.iris.probe import IrisProbe
from device.recognition.iris.rubber_sheet import COLUMN_COUNT, ROW_COUNT
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample

# A feature is valid if more than this fraction of the window (columns, rows) around it shows iris.
_MIN_VALID_FRACTION = 0.6
_VALIDITY_WINDOW = (5, 3)
_SVM_CHUNK_SIZE = 384  # templates


class IrisSettings(Struct, forbid_unknown_fields=True):
    bits: Annotated[int, Meta(ge=1, le=8)]
    scales: Literal[1, 2] = 1  # of texture, which share the components equally


class IrisMatcher(Matcher[IrisProbe]):
    file_enrolment_threshold = 3.0  # an FMR of 1e-3, chosen by hand

    def __init__(self, spec: ComponentSpec) -> None:
        self._spec = spec
        settings = spec.parse_settings(IrisSettings)
        self._bits, self._scale_count = settings.bits, settings.scales
        self._projection_graph = load_graph(spec, "projection")
        self.template_bytes = iris_code.compute_template_size(self._bits)

    @cached_property
    def _svm_graph(self) -> Graph:
        """Loaded on first use, because the trainer needs a matcher to fit this graph."""
        return load_graph(self._spec, "svm")

    def extract_features(self, sample: Sample) -> IrisProbe:
        if sample.pixels.shape != (ROW_COUNT, COLUMN_COUNT):
            raise ModelError(
                f"an iris sample must have shape {(ROW_COUNT, COLUMN_COUNT)}, not {sample.pixels.shape}"
            )
        texture = enhance_texture(sample)
        (projection,) = self._projection_graph(texture[None, None])
        mask = cv2.boxFilter(sample.mask.view(np.uint8), cv2.CV_32F, _VALIDITY_WINDOW) > _MIN_VALID_FRACTION
        return IrisProbe(texture, projection[0], mask, self._scale_count)

    def encode_template(self, probe: IrisProbe) -> bytes:
        values = probe.ring_values[:: iris_code.COLUMN_STRIDE]
        mask = probe.mask[iris_code.RING_ROWS].T[:: iris_code.COLUMN_STRIDE]
        return iris_code.pack_code(values, mask, self._bits) + probe.coarse_code.to_bytes()

    def compute_similarity(self, probe: IrisProbe, templates: TemplateArray) -> FloatArray:
        return compute_hamming_similarity(probe, _compensate_rotation(probe, templates))

    def compute_svm_scores(
        self, probe: IrisProbe, templates: TemplateArray, names: Sequence[str]
    ) -> FloatArray:
        chunks = iris_code.split_into_chunks(len(templates), _SVM_CHUNK_SIZE)
        features = [compute_pair_features(probe, templates[chunk]) for chunk in chunks]
        return self._svm_graph(np.concatenate(features))[-1].ravel()

    def create_preselector(self) -> CoarseCodePreselector:
        return CoarseCodePreselector()


def compute_pair_features(probe: IrisProbe, templates: TemplateArray) -> FloatArray:
    """Return the SVM's input for each template: the evidence of each scale, or of each band of one scale."""
    references = _compensate_rotation(probe, templates)
    ratios = probe.sector_aligner.compute_log_likelihood_ratios(references).astype(np.float32)
    if ratios.shape[1] == 1:
        return ratios[:, 0]
    # Either scale may be only noise in a mated pair, so neither can count against the other.
    return np.asarray(np.logaddexp(ratios.sum(axis=2), 0))


def _compensate_rotation(probe: IrisProbe, templates: TemplateArray) -> TemplateArray:
    """Return `templates`, with those that the coarse code finds at a large rotation shifted to the probe."""
    shift_words = probe.coarse_code.estimate_large_shifts(iris_code.get_coarse_codes(templates))
    return iris_code.shift_templates(templates, shift_words)
