"""The baseline ear recipes on whole frames, with and without `detect`."""

import cv2
import numpy as np
import pytest

from device.domain.errors import NoDetectionError
from device.domain.modality import Modality
from device.recognition.baselines.compound import compute_aspect_ratio
from device.recognition.calibration import Calibration, CalibrationCurve
from device.recognition.components import build_matcher, build_preprocessor, stack_templates
from device.recognition.dataset import read_dataset
from device.recognition.model import parse_model
from device.recognition.pattern_guard.guarded_gallery import create_gallery
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.calibration.safety_margin import apply_safety_margin
from trainer.recipes import RECIPES, find_recipe
from trainer.recipes.composed import Composed
from trainer.samples import preprocess_dataset
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.ears import View, render_ear
from trainer.synthetic.irises import render_eye
from trainer.training import train_model

FRAME_SHAPE = (180, 240)
VIEWS = [View(0.55, (0.35, 0.5), -10), View(0.7, (0.65, 0.5), 10), View(0.6, (0.5, 0.45), is_left=True)]
RECIPE_NAMES = [each.name for each in RECIPES if isinstance(each, Composed) and each.modality is Modality.EAR]


def render_frame(identity, shot):
    return render_ear(identity, shot, view=VIEWS[shot], shape=FRAME_SHAPE)


def build_recipe(name, **parameters):
    return find_recipe(Modality.EAR, name).replace_parameters(parameters)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return read_dataset(write_dataset(tmp_path_factory.mktemp("frames"), render_frame, range(12), len(VIEWS)))


@pytest.fixture(scope="module")
def samples_by_detect(dataset):
    specs = {each: build_recipe("pca-nn", detect=each).fit_preprocessor(dataset, 0) for each in (False, True)}
    return {detect: preprocess_dataset(dataset, spec).labelled for detect, spec in specs.items()}


@pytest.fixture(scope="module")
def preprocessor():
    return build_preprocessor(build_recipe("cscer-pca", detect=True).fit_preprocessor({}, 0))


def measure_rank_one(recipe, labelled):
    """Return the fraction of samples whose nearest other sample is mated."""
    matcher = build_matcher(recipe.fit_matcher(labelled, 0))
    probes = list(map(matcher.extract_features, labelled.samples))
    templates = stack_templates(list(map(matcher.encode_template, probes)))
    similarity = np.array([matcher.compute_similarity(probe, templates) for probe in probes])
    np.fill_diagonal(similarity, -np.inf)
    return np.mean(labelled.labels[similarity.argmax(axis=1)] == labelled.labels)


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_detect_selects_the_preprocessor_of_the_default_recipe(name):
    assert build_recipe(name).fit_preprocessor({}, 0).kind == "cropped-ear"
    assert build_recipe(name, detect="true").fit_preprocessor({}, 0).kind == "ear"


@pytest.mark.parametrize("name", ["2dpca-nn", "pca-svm"])
def test_detect_identifies_ears_at_any_position_and_of_either_side(name, samples_by_detect):
    assert measure_rank_one(build_recipe(name), samples_by_detect[False]) < 0.4
    assert measure_rank_one(build_recipe(name, detect=True), samples_by_detect[True]) > 0.8


def test_detect_lowers_extrapolated_scores_by_three_decades():
    curve = CalibrationCurve(raw=(-3.0, -2.0, -1.8), scores=(0, 2, 3))
    measured = Calibration(1e-3, curve, None, 2.0, 0.0, 5, max_measured_score=2.0, basis="a test")
    margins = [build_recipe("2dpca-nn", detect=detect).safety_margin for detect in (False, True)]
    cropped_score, detected_score = (
        apply_safety_margin(measured, margin, person_count=100).distance_curve(np.zeros(1))
        for margin in margins
    )
    assert cropped_score - detected_score == pytest.approx(3, abs=0.05)


def test_frame_without_an_ear_is_rejected(preprocessor):
    with pytest.raises(NoDetectionError):
        preprocessor.preprocess_frame(render_eye(0, 0))


def test_aspect_ratio_is_that_of_the_ear_in_the_frame_and_survives_storage(preprocessor):
    frame = render_ear(0, view=View(), shape=FRAME_SHAPE)
    original, padded, narrowed = (
        preprocessor.preprocess_frame(each)
        for each in (frame, np.pad(frame, ((0, 0), (0, 120)), "edge"), cv2.resize(frame, None, fx=0.85, fy=1))
    )
    aspect_ratio = compute_aspect_ratio(original)
    assert compute_aspect_ratio(padded) == pytest.approx(aspect_ratio, rel=0.05)
    assert compute_aspect_ratio(narrowed) == pytest.approx(aspect_ratio / 0.85, rel=0.05)
    assert compute_aspect_ratio(Sample.from_bytes(original.to_bytes())) == aspect_ratio


def test_alpha_changes_the_classes_of_detected_ears(samples_by_detect, caplog):
    labelled, compared_fractions = samples_by_detect[True], []
    for alpha in (0, 0.1, 10):
        spec = build_recipe("cscer-pca", detect=True, alpha=alpha).fit_matcher(labelled, 0)
        matcher = build_matcher(spec)
        probes = list(map(matcher.extract_features, labelled.samples))
        templates = stack_templates(list(map(matcher.encode_template, probes)))
        similarity = [matcher.compute_similarity(probe, templates) for probe in probes]
        compared_fractions.append(np.isfinite(similarity).mean())
    assert compared_fractions[0] == pytest.approx(1 / 3, abs=0.02)
    assert compared_fractions[0] < compared_fractions[1] < compared_fractions[2] == 1
    assert not caplog.messages


@pytest.mark.parametrize(("class_count", "expected_count"), [(3, 1), (1, 0)])
def test_frames_of_one_shape_warn_that_alpha_has_no_effect(
    class_count, expected_count, samples_by_detect, caplog
):
    recipe = build_recipe("cscer-pca", classes=class_count)
    warnings = recipe.list_warnings(recipe.fit_matcher(samples_by_detect[False], 0))
    assert caplog.messages == warnings
    assert len(warnings) == expected_count
    assert all("alpha has no effect" in each and "--set detect=true" in each for each in warnings)


def test_exported_model_identifies_an_enrolled_frame_until_its_person_is_removed(dataset):
    model = parse_model(train_model(dataset, build_recipe("cscer-pca", detect=True), enrol=True).to_bytes())
    recogniser = Recogniser(model)
    references = {person.name: list(map(Sample.from_bytes, person.samples)) for person in model.people}
    gallery = create_gallery(recogniser, references.__getitem__)
    for person in model.people:
        gallery.add_templates(person.name, person.templates)

    probe = recogniser.preprocessor.preprocess_frame(render_frame(0, 0))
    match = gallery.identify_sample(probe)
    assert (match.candidate, match.is_match) == (model.people[0].name, True)
    gallery.remove_templates(match.candidate)
    assert not gallery.identify_sample(probe).is_match
