"""An SVM with one class per person, used alone or as the second stage after a distance (ISD)."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from device.recognition.arrays import FloatArray, IndexArray
from device.recognition.baselines.matcher import SubspaceMatcher, hash_template, passes_ratio_test
from device.recognition.components import stack_templates
from trainer.graphs import check_agreement, convert_estimator
from trainer.samples import LabelledSamples
from trainer.subspaces.graph_composition import chain_graphs
from trainer.subspaces.steps import AGREEMENT_SAMPLE_COUNT


class FittedSvm(NamedTuple):
    graph: bytes
    class_by_digest: dict[str, int]  # for each training template


@dataclass(frozen=True)
class PersonSvm:
    """Crammer and Singer's linear SVM. Its graph holds one hyperplane per person, and no support vectors.

    With `min_distance_ratio`, it is fitted only on the people for whom the distance is ambiguous.
    """

    cost: float
    min_distance_ratio: float | None = None

    def fit_classifier(self, matcher: SubspaceMatcher, training: LabelledSamples) -> FittedSvm | None:
        """Fit on the templates of `training`. Return None if there would be fewer than two classes."""
        probes = [matcher.extract_features(sample) for sample in training.samples]
        templates = stack_templates([matcher.encode_template(probe) for probe in probes])
        if self.min_distance_ratio is not None:
            similarity_rows = (matcher.compute_similarity(probe, templates) for probe in probes)
            ambiguous_names = _find_ambiguous_names(similarity_rows, training.names, self.min_distance_ratio)
            rows = [row for row, name in enumerate(training.names) if name in ambiguous_names]
            training, templates = training.select_rows(rows), templates[rows]
        if len(set(training.names)) < 2:
            return None
        labels = training.labels
        graph = fit_svm_graph(matcher.quantiser.decode_templates(templates), labels, self.cost)
        digests = [hash_template(template.tobytes()) for template in templates]
        return FittedSvm(graph, dict(zip(digests, labels.tolist(), strict=True)))


def fit_svm_graph(features: FloatArray, labels: IndexArray, cost: float) -> bytes:
    """Return a checked graph whose only output has one column of margins per label."""
    from sklearn.svm import LinearSVC  # slow to import

    # Features are scaled to a mean squared norm of 1, so that `cost` means the same in any subspace.
    rms_norm = np.sqrt(np.square(features).sum(axis=1).mean())
    svm = LinearSVC(C=cost, multi_class="crammer_singer", tol=0.01, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # it warns of many classes with few samples each
        svm.fit(features / rms_norm, labels)
    inputs = features[:AGREEMENT_SAMPLE_COUNT]
    expected_margins = svm.decision_function(inputs / rms_norm)
    if expected_margins.ndim == 1:  # for two classes, scikit-learn returns only the second's margin
        expected_margins = expected_margins[:, None] * [-1, 1]
    svm.coef_ /= rms_norm  # the graph takes unscaled features
    # Without raw_scores, skl2onnx also keeps only the second of two classes.
    graph = chain_graphs([convert_estimator(svm, features.shape[1], {"raw_scores": True})])
    check_agreement(graph, inputs, expected_margins)
    return graph


def _find_ambiguous_names(
    similarity_rows: Iterable[FloatArray], names: list[str], min_distance_ratio: float
) -> set[str]:
    """Return the owner and nearest impostor of each sample that is misclassified or fails the ratio test."""
    ambiguous_names, owners = set(), np.array(names)
    for row, similarity in enumerate(similarity_rows):
        similarity[row] = -np.inf  # leave one out
        is_correct = names[similarity.argmax()] == names[row]
        if not (is_correct and passes_ratio_test(similarity, names, min_distance_ratio)):
            impostor_row = np.where(owners == names[row], -np.inf, similarity).argmax()
            ambiguous_names |= {names[row], names[impostor_row]}
    return ambiguous_names
