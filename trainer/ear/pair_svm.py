"""Training of the ear matcher's second stage: a linear SVM on the evidence of a registered pair."""

import numpy as np
from sklearn.svm import LinearSVC

from device.recognition.arrays import BoolArray, FloatArray
from device.recognition.ear.texture_code import NON_MATED_DEVIATION, NON_MATED_MEAN
from trainer.graphs import GraphBuilder, check_agreement

# Over the median, for a non-mated score of the structure. An estimate from a few people would vary between
# fits, so this one is the tuning sets'.
RELATIVE_DEVIATION = 0.155
EVIDENCE_OFFSET = 1.0  # deviations above the non-mated mean, below which a feature is no evidence
TEXTURE_ONLY_WEIGHT = 1.4  # the ratio of the two outputs at an FMR of 1e-5, on the tuning people
MATCHING_DEVIATIONS = 5.0  # an FMR of about 1e-5


def has_microtexture(mated_features: FloatArray) -> bool:
    """Return whether the microtexture alone matches most mated pairs."""
    return bool(np.median(mated_features[:, -1]) > NON_MATED_MEAN + MATCHING_DEVIATIONS * NON_MATED_DEVIATION)


def fit_pair_svm(features: FloatArray, is_mated: BoolArray) -> bytes:
    """Return the graph. The last column of `features` is the microtexture's, and the others the structure's.

    Either may be absent from a mated pair, so neither can count against the other. The output is in
    non-mated deviations of the stronger one, because a threshold calibrated on one fit is used with another.
    """
    medians = np.median(features[~is_mated, :-1], axis=0)
    deviations = np.array([*RELATIVE_DEVIATION * medians, NON_MATED_DEVIATION])
    offsets = np.array([*medians, NON_MATED_MEAN]) + EVIDENCE_OFFSET * deviations
    evidence = np.maximum((features - offsets) / deviations, 0)

    is_texture = np.arange(features.shape[1]) == features.shape[1] - 1
    mated = evidence[is_mated]
    rows = np.vstack([evidence[~is_mated], mated, mated * is_texture, mated * ~is_texture])
    targets = np.arange(len(rows)) >= np.count_nonzero(~is_mated)
    svm = LinearSVC(C=0.01, class_weight="balanced", dual=False, intercept_scaling=10).fit(rows, targets)
    weights = np.maximum(svm.coef_[0], 1e-6)  # more evidence must never lower the score
    weights /= max(weights[is_texture].sum(), weights[~is_texture].sum())

    graph = GraphBuilder()
    centred = graph.add_node("Sub", graph.add_input("features", [None, len(weights)]), offsets)
    # The microtexture alone scores as under any other fit, so that a site seldom loses a match by training.
    columns = np.column_stack([weights, TEXTURE_ONLY_WEIGHT * is_texture])
    scores = graph.add_node("MatMul", graph.add_node("Relu", centred), columns / deviations[:, None])
    content = graph.serialise_graph(graph.add_node("ReduceMax", scores, axes=[1], keepdims=0))
    check_agreement(content, features, (evidence @ columns).max(axis=1))
    return content
