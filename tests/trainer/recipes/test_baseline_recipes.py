from functools import cache

import msgspec
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from device.domain.modality import Modality
from device.recognition.baselines.compound import AspectClasses, CompoundFeatures
from device.recognition.components import build_matcher, stack_templates
from device.recognition.dataset import read_dataset
from device.recognition.gallery import Gallery
from device.recognition.model import parse_model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.recipes import RECIPES, find_recipe
from trainer.recipes.composed import Composed
from trainer.recipes.compound_ears import compute_class_boundaries
from trainer.samples import preprocess_dataset
from trainer.subspaces.steps import project_images
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye
from trainer.training import train_model

BASELINE_RECIPES = [recipe for recipe in RECIPES if isinstance(recipe, Composed)]
every_recipe = pytest.mark.parametrize(
    "recipe", BASELINE_RECIPES, ids=lambda recipe: f"{recipe.modality}-{recipe.name}"
)


@pytest.fixture(scope="module")
def datasets(cropped_ears, tmp_path_factory):
    eyes = write_dataset(tmp_path_factory.mktemp("eyes"), render_eye, range(14), 3)
    return {Modality.EAR: read_dataset(cropped_ears), Modality.IRIS: read_dataset(eyes)}


@pytest.fixture(scope="module")
def get_samples(datasets):
    @cache
    def get_samples(modality):
        recipe = find_recipe(modality, "pca-svm")
        return preprocess_dataset(datasets[modality], recipe.fit_preprocessor({}, 0))[0]

    return get_samples


def build_ear_recipe(name, **parameters):
    return find_recipe(Modality.EAR, name).replace_parameters(parameters)


def compare_probes(recipe, training, probes):
    """Fit `recipe`, and yield each probe's similarity and SVM margins for the templates of `training`."""
    matcher = build_matcher(recipe.fit_matcher(training, 0))
    templates = stack_templates(
        [matcher.encode_template(matcher.extract_features(sample)) for sample in training.samples]
    )
    for probe in map(matcher.extract_features, probes.samples):
        similarity = matcher.compute_similarity(probe, templates)
        yield similarity, matcher.compute_person_margins(probe, templates, training.names, similarity)


def split_samples(labelled):
    """Return the training samples and the probes, which are the last sample of each identity."""
    is_last = np.array(labelled.names) != [*labelled.names[1:], ""]
    return labelled.select_rows(np.flatnonzero(~is_last)), labelled.select_rows(np.flatnonzero(is_last))


@every_recipe
@pytest.mark.parametrize("person_count", [2, 14])
def test_graphs_agree_with_numpy_and_identify_training_samples(recipe, person_count, get_samples):
    labelled = get_samples(recipe.modality)
    training, probes = split_samples(labelled.select_identities(sorted(set(labelled.names))[:person_count]))
    if "alpha" in recipe.__struct_fields__:
        recipe = recipe.replace_parameters({"alpha": 100})  # every aspect class then has the same subspace
    picture = recipe.picture(training)
    training_pictures, probe_pictures = (
        np.array([picture.convert_sample(sample) for sample in subset.samples])
        for subset in (training, probes)
    )
    expected = project_images(recipe.subspace(training_pictures, 0), probe_pictures)
    matcher = build_matcher(recipe.fit_matcher(training, 0))
    actual = [
        features.by_class[0] if isinstance(features, CompoundFeatures) else features
        for features in map(matcher.extract_features, probes.samples)
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())

    candidates = [
        training.names[np.nanargmax(similarity if margins is None else margins)]
        for similarity, margins in compare_probes(recipe, training, training)
    ]
    assert np.mean(np.array(candidates) == training.names) > 0.9


@every_recipe
def test_later_enrolment_matches_by_distance_and_removed_person_never_matches(recipe, datasets, get_samples):
    *initial_names, later_name = datasets[recipe.modality]
    dataset = {name: datasets[recipe.modality][name] for name in initial_names}
    # Calibrated on so few people, an iris baseline barely reaches the default threshold on identical images.
    target_fpir = 1e-2 if recipe.modality is Modality.IRIS else None
    model = parse_model(train_model(dataset, recipe, enrol=True, target_fpir=target_fpir).to_bytes())
    assert b"synthetic" not in model.copy_without_people().to_bytes()  # the prefix of every name
    gallery = Gallery(Recogniser(model))
    for person in model.people:
        gallery.add_templates(person.name, person.templates)
    labelled = get_samples(recipe.modality)
    probes = {name: labelled.select_identities([name]).samples[0] for name in datasets[recipe.modality]}

    assert not gallery.identify_sample(probes[later_name]).is_match
    gallery.add_templates(later_name, [gallery.recogniser.encode_sample(probes[later_name])])
    match = gallery.identify_sample(probes[later_name])
    assert (match.candidate, match.stage, match.is_match) == (later_name, "distance", True)

    matches = [gallery.identify_sample(probes[name]) for name in initial_names]
    has_svm_matches = "svm" in recipe.name or "cscer" in recipe.name
    expected_stages = {"distance", "svm"} if has_svm_matches else {"distance"}
    assert {match.stage for match in matches if match.is_match} == expected_stages
    for name in initial_names:
        gallery.remove_templates(name)
        assert not gallery.identify_sample(probes[name]).is_match


@every_recipe
def test_blank_sample_is_encoded_at_minimum_and_maximum_bit_depth(recipe, get_samples):
    blank_sample = Sample(np.zeros((32, 256), np.uint8), np.zeros((32, 256), bool))
    training = get_samples(recipe.modality).select_rows(range(12))
    template_bytes = {}
    for bits in (1, 8):
        matcher = build_matcher(recipe.replace_parameters({"bits": bits}).fit_matcher(training, 0))
        probe = matcher.extract_features(blank_sample)
        templates = stack_templates([matcher.encode_template(probe)])
        assert not np.isnan(matcher.compute_similarity(probe, templates)).any()
        template_bytes[bits] = matcher.template_bytes
    assert template_bytes[1] < template_bytes[8]


@pytest.mark.parametrize("name", ["pca-nn", "2dpca-nn"])
@pytest.mark.parametrize(
    ("parameters", "scipy_options"),
    [
        ({}, {"metric": "euclidean"}),
        ({"distance": "minkowski"}, {"metric": "cityblock"}),
        ({"distance": "minkowski", "order": 3}, {"metric": "minkowski", "p": 3}),
        ({"distance": "mahalanobis"}, {"metric": "mahalanobis"}),
    ],
)
def test_distances_are_proportional_to_scipy(name, parameters, scipy_options, get_samples):
    training, probes = split_samples(get_samples(Modality.EAR))
    euclidean_recipe = build_ear_recipe(name, rows=8, columns=6)
    matcher = build_matcher(euclidean_recipe.fit_matcher(training, 0))
    reference_features, probe_features = (
        np.array(list(map(matcher.extract_features, subset.samples))) for subset in (training, probes)
    )
    if scipy_options["metric"] == "mahalanobis":
        scipy_options = {**scipy_options, "VI": np.linalg.inv(np.cov(reference_features.T))}
    comparisons = compare_probes(euclidean_recipe.replace_parameters(parameters), training, probes)
    actual = np.exp([-similarity for similarity, _ in comparisons])
    expected = cdist(probe_features, reference_features, **scipy_options)
    assert np.median(np.abs(actual / actual.mean() - expected / expected.mean())) < 0.003


@pytest.mark.parametrize("subspace", ["pca", "ica"])
def test_cscer_with_large_alpha_equals_single_classifier(subspace, get_samples):
    training, probes = split_samples(get_samples(Modality.EAR))
    compound_recipe = build_ear_recipe(f"cscer-{subspace}", alpha=1000)
    assert len(compound_recipe.fit_matcher(training, 0).settings["matchers"]) == 3
    np.testing.assert_array_equal(
        list(compare_probes(compound_recipe, training, probes)),
        list(compare_probes(build_ear_recipe(f"{subspace}-svm"), training, probes)),
    )


def test_cscer_with_zero_alpha_compares_probe_only_within_its_class(get_samples):
    training, probes = split_samples(get_samples(Modality.EAR))
    for similarity, margins in compare_probes(build_ear_recipe("cscer-pca", alpha=0), training, probes):
        assert 0.2 < np.isfinite(similarity).mean() < 0.45
        assert (np.isfinite(margins) == np.isfinite(similarity)).all()


def test_alpha_widens_each_class_at_both_ends():
    pixels = np.zeros((16, 10), np.uint8)
    sample, boundaries = Sample(pixels, pixels > 0), [1.5, 2.0]
    membership = [AspectClasses(boundaries, alpha).compute_membership(sample) for alpha in (0, 0.2, 0.5)]
    assert membership == [[False, True, False], [True, True, False], [True, True, True]]


def test_equal_aspect_ratios_give_one_class():
    assert compute_class_boundaries(np.full(30, 3.6), 3) == []


def test_class_boundaries_are_quantiles():
    assert compute_class_boundaries(np.arange(31.0), 3) == pytest.approx([10, 20])


def test_isd_fits_and_runs_svm_only_where_distance_is_ambiguous(get_samples):
    training, probes = split_samples(get_samples(Modality.IRIS))
    fitted_fractions, svm_probe_fractions = {}, {}
    for lead in (1, 100):
        recipe = find_recipe(Modality.IRIS, "kpca-isd").replace_parameters({"lead": lead})
        fitted_fractions[lead] = len(recipe.fit_matcher(training, 0).settings["classes"]) / len(training)
        comparisons = compare_probes(recipe, training, probes)
        svm_probe_fractions[lead] = np.mean([margins is not None for _, margins in comparisons])
    assert fitted_fractions[1] < fitted_fractions[100] == 1
    assert svm_probe_fractions == {1: 0, 100: 1}


@pytest.mark.parametrize(("modality", "name"), [(Modality.EAR, "cscer-ica"), (Modality.IRIS, "kpca-isd")])
def test_same_seed_gives_same_matcher(modality, name, get_samples):
    first, second = (find_recipe(modality, name).fit_matcher(get_samples(modality), 3) for _ in range(2))
    assert msgspec.msgpack.encode(first) == msgspec.msgpack.encode(second)
