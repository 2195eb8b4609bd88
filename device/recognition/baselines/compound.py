"""The compound-structure classifier (CSCER): one subspace matcher per class of aspect ratio."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from device.domain.errors import ModelError
from device.recognition.arrays import BoolArray, FloatArray, TemplateArray
from device.recognition.baselines.matcher import SubspaceMatcher
from device.recognition.components import Matcher
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample


def compute_aspect_ratio(sample: Sample) -> float:
    """Return the ear's height divided by its width, in the frame."""
    if outline := sample.outlines.get("ear"):  # the detector resamples every ear to one shape
        return outline.half_height / outline.half_width
    height, width = sample.pixels.shape
    return float(height / width)


class AspectClasses(Struct, frozen=True, forbid_unknown_fields=True):
    """Intervals of aspect ratio. A probe is compared in one class; a reference may belong to several."""

    boundaries: list[float] = field(name="borders")
    alpha: Annotated[float, Meta(ge=0)]  # how far each class extends past its boundaries, for references

    def classify_sample(self, sample: Sample) -> int:
        """Return the index of the class whose interval contains the sample's aspect ratio."""
        return sum(boundary <= compute_aspect_ratio(sample) for boundary in self.boundaries)

    def compute_membership(self, sample: Sample) -> list[bool]:
        """Return whether each class's interval, widened by `alpha`, contains the sample's aspect ratio."""
        aspect_ratio = compute_aspect_ratio(sample)
        intervals = pairwise([-math.inf, *self.boundaries, math.inf])
        return [low - self.alpha <= aspect_ratio < high + self.alpha for low, high in intervals]


class CompoundSettings(Struct, frozen=True, forbid_unknown_fields=True):
    classes: AspectClasses
    matchers: list[dict[str, Any]]  # the settings of each class's SubspaceMatcher


class CompoundFeatures(NamedTuple):
    class_index: int  # the class in which the sample is compared as a probe
    by_class: list[FloatArray | None]  # None where the sample is not a member of the class


class CompoundMatcher(Matcher[CompoundFeatures]):
    """A template has one segment per class: a membership byte, then that class's template or zeros."""

    def __init__(self, spec: ComponentSpec) -> None:
        settings = spec.parse_settings(CompoundSettings)
        class_count = len(settings.classes.boundaries) + 1
        if len(settings.matchers) != class_count:
            raise ModelError(
                f"the model has {len(settings.matchers)} matchers for {class_count} aspect classes"
            )
        self._classes = settings.classes
        self._matchers = [
            SubspaceMatcher(ComponentSpec(spec.kind, class_settings, _select_class_graphs(spec, class_index)))
            for class_index, class_settings in enumerate(settings.matchers)
        ]
        self._segment_offsets = np.cumsum([0, *(1 + matcher.template_bytes for matcher in self._matchers)])
        self.template_bytes = int(self._segment_offsets[-1])

    def extract_features(self, sample: Sample) -> CompoundFeatures:
        by_class = [
            matcher.extract_features(sample) if is_member else None
            for matcher, is_member in zip(
                self._matchers, self._classes.compute_membership(sample), strict=True
            )
        ]
        return CompoundFeatures(self._classes.classify_sample(sample), by_class)

    def encode_template(self, features: CompoundFeatures) -> bytes:
        return b"".join(
            bytes(1 + matcher.template_bytes)
            if class_features is None
            else b"\1" + matcher.encode_template(class_features)
            for matcher, class_features in zip(self._matchers, features.by_class, strict=True)
        )

    def compute_similarity(self, probe: CompoundFeatures, templates: TemplateArray) -> FloatArray:
        matcher, features, class_templates, is_member = self._select_probe_class(probe, templates)
        return np.where(is_member, matcher.compute_similarity(features, class_templates), -np.inf)

    def compute_person_margins(
        self, probe: CompoundFeatures, templates: TemplateArray, names: Sequence[str], similarity: FloatArray
    ) -> FloatArray | None:
        matcher, features, class_templates, is_member = self._select_probe_class(probe, templates)
        margins = matcher.compute_person_margins(features, class_templates, names, similarity)
        return None if margins is None else np.where(is_member, margins, np.nan)

    def run_graphs(self, sample: Sample) -> list[FloatArray]:
        return [output for matcher in self._matchers for output in matcher.run_graphs(sample)]

    def _select_probe_class(
        self, probe: CompoundFeatures, templates: TemplateArray
    ) -> tuple[SubspaceMatcher, FloatArray, TemplateArray, BoolArray]:
        """Return the matcher, probe features, template segments and membership mask of the probe's class."""
        index = probe.class_index
        start, end = self._segment_offsets[index : index + 2]
        features = np.asarray(probe.by_class[index])
        return self._matchers[index], features, templates[:, start + 1 : end], templates[:, start] == 1


def build_compound_spec(classes: AspectClasses, class_specs: list[ComponentSpec]) -> ComponentSpec:
    """Combine one subspace matcher per class. Each graph's name gets its class index as a suffix."""
    settings = CompoundSettings(classes, [spec.settings for spec in class_specs])
    graphs = {
        f"{name}-{class_index}": graph
        for class_index, spec in enumerate(class_specs)
        for name, graph in spec.graphs.items()
    }
    return ComponentSpec("compound", msgspec.to_builtins(settings), graphs)


def _select_class_graphs(spec: ComponentSpec, class_index: int) -> dict[str, bytes]:
    suffix = f"-{class_index}"
    return {name.removesuffix(suffix): graph for name, graph in spec.graphs.items() if name.endswith(suffix)}
