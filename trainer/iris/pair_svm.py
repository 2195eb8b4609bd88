"""The SVM that classifies a pair of irises as mated or non-mated. Enrolment does not need to refit it."""

import numpy as np
from sklearn.svm import LinearSVC

from device.domain.errors import DatasetError
from device.recognition.arrays import FloatArray
from device.recognition.components import stack_templates
from device.recognition.iris.matcher import IrisMatcher, compute_pair_features
from device.recognition.sample import Sample
from trainer.graphs import check_agreement, convert_estimator
from trainer.progress import track_progress
from trainer.samples import LabelledSamples

MAX_SAMPLE_COUNT = 600
PAIRS_PER_CLASS = 3  # for each probe
VISIBLE_COLUMN_RANGE = (24, 80)  # the width of an occluded probe's visible sector


def fit_pair_svm(matcher: IrisMatcher, training: LabelledSamples, seed: int) -> bytes:
    """Return a graph whose last output is the SVM's weighted sum of `compute_pair_features`.

    The weights have a mean magnitude of 1, and there is no intercept. So the output of every fit is in the
    unit of the features, which are log-likelihood ratios, and one score cap suits all fits.
    """
    training = training.select_rows(range(min(len(training), MAX_SAMPLE_COUNT)))
    feature_blocks, targets = _mine_hard_pairs(matcher, training, np.random.default_rng(seed))
    if len(set(targets)) < 2:
        raise DatasetError(
            f"the pair SVM needs mated and non-mated pairs, but {sum(targets)} of {len(targets)} "
            "comparable pairs are mated; add more images of each person"
        )
    features = np.concatenate(feature_blocks)
    svm = LinearSVC(C=0.001, intercept_scaling=100, random_state=seed).fit(features, targets)
    svm.coef_ /= np.abs(svm.coef_).mean()
    svm.intercept_[:] = 0
    graph = convert_estimator(svm, features.shape[1])
    check_agreement(graph, features, svm.decision_function(features))
    return graph


def _mine_hard_pairs(
    matcher: IrisMatcher, training: LabelledSamples, rng: np.random.Generator
) -> tuple[list[FloatArray], list[int]]:
    """Return the features of each probe's least similar mated and most similar non-mated pairs.

    The second result has a target for each pair: 1 if it is mated, otherwise 0.
    """
    labels = training.labels
    templates = stack_templates(
        [matcher.encode_template(matcher.extract_features(sample)) for sample in training.samples]
    )
    feature_blocks, targets = [], []
    for probe_row, sample in enumerate(track_progress(training.samples, "pairing")):
        # Unoccluded mated pairs lie too far from the decision boundary to constrain it.
        probe = matcher.extract_features(_add_random_occlusion(sample, rng))
        similarity = matcher.compute_similarity(probe, templates)
        similarity[probe_row] = -np.inf
        ranked_rows = np.argsort(-similarity)[: np.isfinite(similarity).sum()]
        is_mated = labels[ranked_rows] == labels[probe_row]
        hard_rows = np.concatenate(
            [ranked_rows[is_mated][-PAIRS_PER_CLASS:], ranked_rows[~is_mated][:PAIRS_PER_CLASS]]
        )
        if len(hard_rows):
            feature_blocks.append(compute_pair_features(probe, templates[hard_rows]))
            targets += (labels[hard_rows] == labels[probe_row]).astype(int).tolist()
    return feature_blocks, targets


def _add_random_occlusion(sample: Sample, rng: np.random.Generator) -> Sample:
    """Mask all but one sector, which starts in or near the lower half, where eyelids occlude the least."""
    column_count = sample.mask.shape[1]
    start_column = rng.integers(-column_count // 8, column_count // 2)
    is_visible = np.roll(np.arange(column_count) < rng.integers(*VISIBLE_COLUMN_RANGE), start_column)
    return Sample(sample.pixels, sample.mask & is_visible)
