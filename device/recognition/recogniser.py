"""A loaded model: encodes samples, and scores by distance first and SVM second (ISD)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from device.domain.errors import ModelError
from device.recognition.arrays import BoolArray, FloatArray, TemplateArray
from device.recognition.calibration import compute_threshold
from device.recognition.components import build_matcher, build_preprocessor, stack_templates
from device.recognition.model import Model
from device.recognition.sample import Sample


class Scores(NamedTuple):
    """The calibrated scores of one probe against some templates."""

    values: FloatArray
    is_svm_score: BoolArray


class Recogniser:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.preprocessor = build_preprocessor(model.preprocessor)
        self.matcher = build_matcher(model.matcher)

    def encode_sample(self, sample: Sample) -> bytes:
        return self.matcher.encode_template(self.matcher.extract_features(sample))

    def search_templates(
        self, probe: Any, templates: TemplateArray, names: Sequence[str], threshold: float
    ) -> Scores:
        """1:N: score only as precisely as is needed to decide whether the best score reaches `threshold`."""
        calibration = self.model.calibration
        probe = self.matcher.apply_cohort_normalisation(probe, templates, names)
        similarity = self.matcher.compute_similarity(probe, templates)
        scores = self._calibrate_similarity(similarity)
        if (margins := self.matcher.compute_person_margins(probe, templates, names, similarity)) is not None:
            return _rerank_by_margins(scores, margins)
        if self._is_clear_accept(scores.values, threshold).any():
            return scores
        is_candidate = np.zeros(len(templates), bool)
        is_candidate[np.argsort(-scores.values, kind="stable")[: calibration.max_svm_candidates]] = True
        if calibration.svm_curve:  # a template that skips the SVM must not outrank one that it scores
            np.minimum(scores.values, calibration.reject_threshold, out=scores.values, where=~is_candidate)
        if calibration.svm_score_range:
            is_candidate &= scores.values >= threshold - calibration.svm_score_range
        if self.matcher.is_svm_slow:
            is_first = np.arange(len(templates)) == scores.values.argmax()
            self._rescore_with_svm(probe, templates, names, scores, is_candidate & is_first)
            if self._is_clear_accept(scores.values[is_first], threshold).any():
                return scores
            is_candidate &= ~is_first
        return self._rescore_with_svm(probe, templates, names, scores, is_candidate)

    def compare_templates(self, probe: Any, templates: TemplateArray, names: Sequence[str]) -> Scores:
        """1:1: score each template as if it were the only one enrolled."""
        similarity = self.matcher.compute_similarity(probe, templates)
        return self.score_similarity(probe, templates, names, similarity)

    def score_similarity(
        self, probe: Any, templates: TemplateArray, names: Sequence[str], similarity: FloatArray
    ) -> Scores:
        """Finish `compare_templates`, given the matcher's stage 1 `similarity` to each template."""
        scores = self._calibrate_similarity(similarity)
        threshold = compute_threshold(self.model.calibration.target_fpir, 1)
        is_candidate = ~self._is_clear_accept(scores.values, threshold)
        return self._rescore_with_svm(probe, templates, names, scores, is_candidate)

    def run_self_test(self) -> None:
        """Run every graph on a fixed noise image, so that a broken model or library fails at load time."""
        image = np.random.default_rng(0).integers(0, 256, (32, 256), np.uint8)
        sample = Sample(image, np.ones(image.shape, bool))
        probe = self.matcher.extract_features(sample)
        templates = stack_templates([self.matcher.encode_template(probe)])
        if templates.size != self.matcher.template_bytes:
            raise ModelError(
                f"the model fails its self-test: a template has {templates.size} bytes, "
                f"expected {self.matcher.template_bytes}"
            )
        outputs = [*self.preprocessor.run_graphs(image), *self.matcher.run_graphs(sample)]
        raw_scores = [self.matcher.compute_similarity(probe, templates)]
        if self.model.calibration.svm_curve:
            raw_scores.append(self.matcher.compute_svm_scores(probe, templates, [""]))
        outputs += [raw[raw != -np.inf] for raw in raw_scores]  # -inf is valid: no comparison
        if not all(np.isfinite(output).all() for output in outputs):
            raise ModelError("the model fails its self-test: a graph's output is NaN or infinite")

    def _calibrate_similarity(self, similarity: FloatArray) -> Scores:
        values = self.model.calibration.distance_curve(similarity)
        return Scores(values, np.zeros(len(values), bool))

    def _is_clear_accept(self, values: FloatArray, threshold: float) -> BoolArray:
        margin = self.model.calibration.accept_margin
        return values >= threshold + (np.inf if margin is None else margin)

    def _rescore_with_svm(
        self,
        probe: Any,
        templates: TemplateArray,
        names: Sequence[str],
        scores: Scores,
        is_candidate: BoolArray,
    ) -> Scores:
        calibration = self.model.calibration
        rows = np.flatnonzero(is_candidate & (scores.values >= calibration.reject_threshold))
        if calibration.svm_curve and len(rows):
            raw = self.matcher.compute_svm_scores(probe, templates[rows], [names[i] for i in rows.tolist()])
            scores.values[rows] = calibration.svm_curve(raw)
            scores.is_svm_score[rows] = True
        return scores


def _rerank_by_margins(scores: Scores, margins: FloatArray) -> Scores:
    """Keep the score of the person with the best margin, and rank the SVM's other classes below it."""
    has_margin = np.isfinite(margins)
    if not has_margin.any():
        return scores
    deficits = np.where(has_margin, margins[has_margin].max() - margins, 0)
    best_score = scores.values[has_margin & (deficits == 0)].max()
    return Scores(np.where(deficits > 0, best_score - deficits, scores.values), has_margin)
