"""Training of the ear matcher: the subspace on everyone, and the pair SVM on held-out people."""

import msgspec
import numpy as np

from device.recognition.arrays import BoolArray, FloatArray, GreyImage, IndexArray
from device.recognition.components import stack_templates
from device.recognition.ear.matcher import (
    DESCRIPTOR_COMPONENT_COUNT,
    EarMatcher,
    EarSettings,
    compute_projection_inputs,
)
from device.recognition.ear.network_layout import DESCRIPTOR_LENGTH
from device.recognition.ear.score_normalisation import MIN_COHORT_SIZE
from device.recognition.graph import Graph
from device.recognition.model import ComponentSpec
from trainer.ear import DESCRIPTOR_PATH
from trainer.ear.augmentation import augment_sample
from trainer.ear.backbone import Backbone
from trainer.ear.feature_maps import create_feature_graph
from trainer.ear.pair_svm import fit_pair_svm, has_microtexture
from trainer.ear.subspace import Subspace, fit_subspace
from trainer.graphs import check_agreement
from trainer.parallel import map_in_threads
from trainer.samples import LabelledSamples

MAX_SAMPLE_COUNT = 800
MAX_SVM_SAMPLE_COUNT, SVM_PAIRS_PER_CLASS = 120, 6  # the pairs are for each probe
# A similar camera is hardly more novel than an unusual ear. Where the microtexture can still match such an
# ear, both are treated as foreign. Set on the tuning people.
STRICT_NOVELTY_SCALE = 0.6


def fit_matcher(
    training: LabelledSamples, backbone: Backbone | None, bits: int, min_shift: float, seed: int
) -> ComponentSpec:
    rng = np.random.default_rng(seed)
    training = _limit_samples(training, rng)
    descriptor_content = DESCRIPTOR_PATH.read_bytes()
    descriptor_graph, (builder, _, map_tensor) = Graph(descriptor_content), create_feature_graph(backbone)
    feature_graph = Graph(builder.serialise_graph(map_tensor))

    def extract_maps(images: list[GreyImage]) -> list[FloatArray]:
        return [feature_graph(*compute_projection_inputs(descriptor_graph, image))[0] for image in images]

    augmented = [augment_sample(sample.pixels, rng) for sample in training.samples]
    maps, labels = (
        np.array(list(map_in_threads(extract_maps, augmented, "extracting features"))),
        training.labels,
    )
    descriptor_axes = _fit_descriptor_axes(maps[:, 0])

    def create_spec(subspace: Subspace, settings: EarSettings, **graphs: bytes) -> ComponentSpec:
        projection = _serialise_projection(backbone, descriptor_axes, subspace)
        inputs = compute_projection_inputs(descriptor_graph, training.samples[0].pixels)
        check_agreement(projection, inputs, subspace.project_maps(maps[0, :1])[0])
        graphs |= {"describe": descriptor_content, "project": projection}
        return ComponentSpec("ear-texture", msgspec.to_builtins(settings), graphs)

    # The SVM and the typical novelty apply to unseen people, so they come from a second fit with a hold-out.
    mated_labels = np.flatnonzero(np.bincount(labels) > 1)
    held_out_count = max(MIN_COHORT_SIZE, len(mated_labels) // 3)
    is_held_out = np.isin(labels, rng.permutation(mated_labels)[:held_out_count])
    partial_subspace = fit_subspace(maps[~is_held_out], labels[~is_held_out])
    typical_novelty = float(np.median(partial_subspace.project_maps(maps[is_held_out, 0])[1]))
    partial_matcher = EarMatcher(create_spec(partial_subspace, EarSettings(bits, typical_novelty, 0)))
    held_out = training.select_rows(np.flatnonzero(is_held_out)[:MAX_SVM_SAMPLE_COUNT])
    features, is_mated = _compare_random_pairs(partial_matcher, held_out, rng)
    if has_microtexture(features[is_mated]):
        typical_novelty *= STRICT_NOVELTY_SCALE
    svm = fit_pair_svm(features, is_mated)
    return create_spec(fit_subspace(maps, labels), EarSettings(bits, typical_novelty, min_shift), svm=svm)


def _limit_samples(training: LabelledSamples, rng: np.random.Generator) -> LabelledSamples:
    """Select up to MAX_SAMPLE_COUNT samples, person by person in random order.

    People with a single sample show no within-person variation, so they come last.
    """
    labels = training.labels
    is_singleton = np.bincount(labels)[labels] == 1
    person_ranks = rng.permutation(len(labels))[labels]
    return training.select_rows(np.lexsort((person_ranks, is_singleton))[:MAX_SAMPLE_COUNT])


def _fit_descriptor_axes(maps: FloatArray) -> FloatArray:
    """2D-PCA without centring, since registration needs what all ears have in common."""
    descriptors = maps[..., :DESCRIPTOR_LENGTH].reshape(-1, DESCRIPTOR_LENGTH)
    return np.linalg.eigh(descriptors.T @ descriptors).eigenvectors[:, -DESCRIPTOR_COMPONENT_COUNT:]


def _serialise_projection(
    backbone: Backbone | None, descriptor_axes: FloatArray, subspace: Subspace
) -> bytes:
    graph, descriptors, feature_map = create_feature_graph(backbone)
    components = graph.add_node("MatMul", descriptors, descriptor_axes)
    return graph.serialise_graph(components, *subspace.add_projection_nodes(graph, feature_map))


def _compare_random_pairs(
    matcher: EarMatcher, labelled: LabelledSamples, rng: np.random.Generator
) -> tuple[FloatArray, BoolArray]:
    """Return the pairs' features, and which are mated."""
    probes, labels = list(map(matcher.extract_features, labelled.samples)), labelled.labels
    templates = stack_templates(list(map(matcher.encode_template, probes)))
    probes = [matcher.apply_cohort_normalisation(probe, templates, labelled.names) for probe in probes]

    def select_references(row: int) -> IndexArray:
        is_mated, is_earlier = labels == labels[row], np.arange(len(labels)) < row
        classes = (np.flatnonzero(is_mated & is_earlier), np.flatnonzero(~is_mated))
        return np.concatenate([rng.permutation(rows)[:SVM_PAIRS_PER_CLASS] for rows in classes])

    references = [select_references(row) for row in range(len(probes))]
    features = [
        matcher.compute_pair_features(probe, templates[rows])
        for probe, rows in zip(probes, references, strict=True)
    ]
    return np.vstack(features), np.concatenate(
        [labels[rows] == label for label, rows in zip(labels, references, strict=True)]
    )
