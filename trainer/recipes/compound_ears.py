"""Zhang's compound-structure classifier for ears (CSCER), and that paper's single-classifier baselines."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from device.recognition.arrays import FloatArray
from device.recognition.baselines.compound import (
    AspectClasses,
    CompoundSettings,
    build_compound_spec,
    compute_aspect_ratio,
)
from device.recognition.baselines.pictures import Picture
from device.recognition.model import ComponentSpec
from trainer.classifiers.person_svm import PersonSvm
from trainer.progress import log
from trainer.recipes.composed import Contribution, Cost
from trainer.recipes.composed_ear import ComposedEar
from trainer.samples import LabelledSamples
from trainer.subspaces.linear import fit_ica, fit_pca, fit_standard_scaler
from trainer.subspaces.steps import Subspace

MIN_CLASS_SAMPLE_COUNT = 4


class EarSvm(ComposedEar, frozen=True, kw_only=True):
    pixels: Annotated[int, Meta(ge=100, le=40_000)] = 62 * 40
    cost: Cost = 10.0

    def picture(self, training: LabelledSamples) -> Picture:
        """Return an ear of about `pixels` in area, with the median aspect ratio of `training`."""
        aspect_ratio = float(np.median([compute_aspect_ratio(sample) for sample in training.samples]))
        height, width = math.sqrt(self.pixels * aspect_ratio), math.sqrt(self.pixels / aspect_ratio)
        return Picture("ear", round(height), round(width))

    def svm(self) -> PersonSvm:
        return PersonSvm(self.cost)


class MomentsSvm(EarSvm, frozen=True, kw_only=True):
    """Hu's seven invariant moments, then an SVM."""

    name = "moments-svm"

    def picture(self, training: LabelledSamples) -> Picture:
        ear = super().picture(training)
        return Picture("moments", ear.rows, ear.columns)

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        return [fit_standard_scaler(pictures)]


class PcaSvm(EarSvm, frozen=True, kw_only=True):
    """PCA of the pixels, then an SVM."""

    name = "pca-svm"

    contribution: Contribution = 0.9

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        return [fit_pca(pictures, self.contribution)]


class IcaSvm(PcaSvm, frozen=True, kw_only=True):
    """ICA of the pixels, then an SVM."""

    name = "ica-svm"

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        return [fit_ica(pictures, self.contribution, seed)]


class CscerPca(PcaSvm, frozen=True, kw_only=True):
    """Classes by height-to-width ratio, then PCA and an SVM in each."""

    name = "cscer-pca"

    classes: Annotated[int, Meta(ge=1, le=16)] = 3
    alpha: Annotated[float, Meta(ge=0, le=1e9)] = 0.25

    def fit_matcher(self, training: LabelledSamples, seed: int) -> ComponentSpec:
        aspect_ratios = np.array([compute_aspect_ratio(sample) for sample in training.samples])
        classes = AspectClasses(compute_class_boundaries(aspect_ratios, self.classes), self.alpha)
        membership = np.array([classes.compute_membership(sample) for sample in training.samples])
        subsets = [training.select_rows(np.flatnonzero(is_member)) for is_member in membership.T]
        fit_class_matcher = super().fit_matcher
        matcher = build_compound_spec(classes, [fit_class_matcher(subset, seed) for subset in subsets])
        for warning in self.list_warnings(matcher):
            log.warning("%s", warning)
        return matcher

    def list_warnings(self, matcher: ComponentSpec) -> list[str]:
        if self.classes == 1 or matcher.parse_settings(CompoundSettings).classes.boundaries:
            return []
        advice = "" if self.detect else " If the images are whole frames, pass --set detect=true."
        return [
            f"{self.name} has 1 aspect class instead of {self.classes}, so alpha has no effect: "
            f"too few training images differ in height-to-width ratio.{advice}"
        ]


class CscerIca(CscerPca, frozen=True, kw_only=True):
    """Classes by height-to-width ratio, then ICA and an SVM in each."""

    name = "cscer-ica"

    def subspace(self, pictures: FloatArray, seed: int) -> Subspace:
        return [fit_ica(pictures, self.contribution, seed)]


def compute_class_boundaries(aspect_ratios: FloatArray, class_count: int) -> list[float]:
    """Return the quantiles between `class_count` equal classes, except any that makes a class too small."""
    boundaries = [-math.inf]
    for quantile in np.quantile(aspect_ratios, np.arange(1, class_count) / class_count).tolist():
        is_below = (boundaries[-1] <= aspect_ratios) & (aspect_ratios < quantile)
        is_above = quantile <= aspect_ratios
        if min(is_below.sum(), is_above.sum()) >= MIN_CLASS_SAMPLE_COUNT:
            boundaries.append(quantile)
    return boundaries[1:]
